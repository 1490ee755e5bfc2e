# A crosstab holds one pair's rows, by the first feature's level and the second's bin. A grouping puts its
# levels into cases, and gives each case a choice: the number of bins that go left, or a bit set of them.
#
# Every criterion is brought to two sums here. In growth they are weight and weighted residual, and a cell
# belongs left when its mean is under the pivot. In TAO they are s squared and s, and the pivot is 0.

cdef struct Grouping:
    int n_cases
    uint8_t case_of[CASE_SLOTS]
    uint64_t choice[MOST_CASES]
    double cost        # The sum of `left_cost` over the cells that go left.
    double gain, chance  # In the crosstab's own units.


cdef inline double* crosstab_row(const Crosstab* table, double* sums, int level) noexcept nogil:
    return sums + level * table.width


cdef inline double chosen_sum(const Crosstab* table, const double* row, uint64_t choice) noexcept nogil:
    if table.is_ordered:
        return row[choice]
    cdef double total = 0
    cdef int k
    for k in range(table.n_bins):
        total += row[k] * <double>((choice >> k) & 1)
    return total


cdef inline uint64_t best_choice(const Crosstab* table, const double* left_cost) noexcept nogil:
    cdef uint64_t best = 0
    cdef int k
    for k in range(table.n_bins):
        if table.is_ordered:
            best = k + 1 if left_cost[k + 1] < left_cost[best] else best
        else:
            best |= (<uint64_t>(left_cost[k] < 0)) << k
    return best


cdef void fill_crosstab(Work* work, Crosstab* table, const Coded* first, const Coded* second, int n_rows) noexcept nogil:
    """An ordered crosstab's rows are cumulative, so that entry k is the sum of the first k bins."""
    cdef int i, level, k, width = second.n_codes + 1, size = (first.n_codes + 1) * width
    cdef double weight, signal
    cdef double* cell
    if <int>work.cells.size() < 5 * size:
        work.cells.resize(5 * size)
    cdef double* cells = work.cells.data()
    cdef const double* sums = work.row_sums.data()
    memset(cells, 0, 2 * size * sizeof(double))
    for i in range(n_rows):
        cell = cells + 2 * (first.codes[i] * width + second.codes[i])
        weight, signal = cell[0] + sums[2 * i], cell[1] + sums[2 * i + 1]
        cell[0], cell[1] = weight, signal
    table.weight, table.signal, table.left_cost = cells + 2 * size, cells + 3 * size, cells + 4 * size
    table.n_levels, table.n_bins, table.width, table.is_ordered = 0, second.n_codes, width, second.is_ordered
    table.missing_weight, table.missing_signal, table.is_in_runs = table.whole, table.total, first.is_ordered
    for level in range(first.n_codes):
        weight, signal, cell, i = 0, 0, cells + 2 * level * width, table.n_levels * width
        for k in range(width):
            table.weight[i + k] = weight if table.is_ordered else cell[2 * k]
            table.signal[i + k] = signal if table.is_ordered else cell[2 * k + 1]
            if k < table.n_bins:
                weight, signal = weight + cell[2 * k], signal + cell[2 * k + 1]
        table.weight[i + table.n_bins], table.signal[i + table.n_bins] = weight, signal
        table.missing_weight, table.missing_signal = table.missing_weight - weight, table.missing_signal - signal
        table.slot[table.n_levels] = level
        table.n_levels += weight > 0


cdef void set_costs(Crosstab* table, double pivot, int facing) noexcept nogil:
    cdef int k
    table.pivot, table.facing = pivot, facing
    for k in range(table.n_levels * table.width):
        table.left_cost[k] = facing * (table.signal[k] - pivot * table.weight[k])


cdef void orient(Crosstab* table, double pivot, float direction) noexcept nogil:
    """Decide whether low bins are the side of low risk: as a constraint says, or as the levels would have it."""
    cdef double lean = direction, low, high
    cdef const double* left_cost
    cdef int level, k
    set_costs(table, pivot, 1)
    for level in range(table.n_levels if table.is_ordered and direction == 0 else 0):
        left_cost, low, high = crosstab_row(table, table.left_cost, level), 0, 0
        for k in range(table.width):
            low, high = min(low, left_cost[k]), max(high, left_cost[k])
        lean += left_cost[table.n_bins] - low - high
    if lean < 0:
        set_costs(table, pivot, -1)


cdef void pool(const Crosstab* table, const Grouping* grouping, double* sums, int case, double* out) noexcept nogil:
    cdef const double* row
    cdef int level, k
    memset(out, 0, table.width * sizeof(double))
    for level in range(table.n_levels):
        if case < 0 or grouping.case_of[level] == case:
            row = crosstab_row(table, sums, level)
            for k in range(table.width):
                out[k] += row[k]


cdef void choose_splits(const Crosstab* table, Grouping* grouping) noexcept nogil:
    cdef double left_cost[CASE_SLOTS + 1]
    cdef int case
    grouping.cost = 0
    for case in range(grouping.n_cases):
        pool(table, grouping, table.left_cost, case, left_cost)
        grouping.choice[case] = best_choice(table, left_cost)
        grouping.cost += chosen_sum(table, left_cost, grouping.choice[case])


cdef void choose_cases(const Crosstab* table, Grouping* grouping) noexcept nogil:
    cdef int level, case
    cdef double least, cost
    for level in range(table.n_levels):
        least = INFINITY
        for case in range(grouping.n_cases):
            cost = chosen_sum(table, crosstab_row(table, table.left_cost, level), grouping.choice[case])
            if cost < least:
                least, grouping.case_of[level] = cost, case


cdef Grouping with_another_case(const Crosstab* table, const Grouping* grouping, int n_seeds) noexcept nogil:
    """Ordered levels are cut into one more run. Others are clustered around the levels that their cases fit worst."""
    cdef Grouping best = grouping[0], tried
    cdef double regret[CASE_SLOTS]
    cdef uint64_t own[CASE_SLOTS]
    cdef const double* left_cost
    cdef int level, seed, turn
    if table.is_in_runs:
        for seed in range(1, table.n_levels):
            if grouping.case_of[seed] == grouping.case_of[seed - 1]:
                tried = grouping[0]
                tried.n_cases += 1
                for level in range(seed, table.n_levels):
                    tried.case_of[level] += 1
                choose_splits(table, &tried)
                if tried.cost < best.cost:
                    best = tried
        return best
    for level in range(table.n_levels):
        left_cost = crosstab_row(table, table.left_cost, level)
        own[level] = best_choice(table, left_cost)
        regret[level] = (chosen_sum(table, left_cost, grouping.choice[grouping.case_of[level]])
                         - chosen_sum(table, left_cost, own[level]))
    for turn in range(n_seeds):
        seed = 0
        for level in range(table.n_levels):
            seed = level if regret[level] > regret[seed] else seed
        if not regret[seed] > 0:
            break
        tried, regret[seed] = grouping[0], 0
        tried.choice[grouping.n_cases], tried.n_cases = own[seed], grouping.n_cases + 1
        for level in range(2 if table.n_levels > 2 else 1):
            choose_cases(table, &tried)
            choose_splits(table, &tried)
        if tried.cost < best.cost:
            best = tried
    return best


cdef inline double weight_between(const Crosstab* table, int level, uint64_t one, uint64_t other) noexcept nogil:
    """The weight of a level's rows that two choices send different ways."""
    cdef const double* weight = crosstab_row(table, table.weight, level)
    return fabs(weight[one] - weight[other]) if table.is_ordered else chosen_sum(table, weight, one ^ other)


cdef double chance_of_grouping(const Crosstab* table, const Grouping* grouping, double variance) noexcept nogil:
    """The cost that chance alone saves, since each level chose its case, and each level of a set its side."""
    cdef double weight[CASE_SLOTS + 1]
    cdef double left_cost[CASE_SLOTS + 1]
    cdef const double* row
    cdef double chance = 0, most
    cdef uint64_t own, other
    cdef int level, case
    for level in range(table.n_levels if table.n_levels > 2 and not table.is_in_runs else 0):
        row, own, most = crosstab_row(table, table.left_cost, level), grouping.choice[grouping.case_of[level]], 0
        for case in range(grouping.n_cases):
            other = grouping.choice[case]
            most = max(most, chance_of_choice(chosen_sum(table, row, other) - chosen_sum(table, row, own),
                                            variance * weight_between(table, level, own, other)))
        chance += most * (table.n_levels - 2) / table.n_levels
    for case in range(0 if table.is_ordered else grouping.n_cases):
        pool(table, grouping, table.weight, case, weight)
        pool(table, grouping, table.left_cost, case, left_cost)
        for level in range(table.n_bins):
            chance += chance_of_choice(left_cost[level], variance * weight[level]) * (table.n_bins - 1) / table.n_bins
    return tuned.CASES_CHANCE * chance


cdef double measure(const Crosstab* table, Grouping* grouping, bint with_chance) noexcept nogil:
    """Set a grouping's gain, and return the pivot that its two sides ask for."""
    cdef double weight = 0, signal = 0, rest, apart
    cdef int level
    if table.facing * (table.missing_signal - table.pivot * table.missing_weight) < 0:
        weight, signal = table.missing_weight, table.missing_signal
    for level in range(table.n_levels):
        weight += chosen_sum(table, crosstab_row(table, table.weight, level), grouping.choice[grouping.case_of[level]])
        signal += chosen_sum(table, crosstab_row(table, table.signal, level), grouping.choice[grouping.case_of[level]])
    grouping.gain, grouping.chance, rest = 0, 0, table.whole - weight
    if table.is_signed:
        grouping.gain = fabs(signal - 0.5 * table.total)
        grouping.chance = chance_of_grouping(table, grouping, 1) if with_chance else 0
        return 0
    if not min(weight, rest) > table.least_weight:
        return table.pivot
    apart = (table.total - signal) / rest - signal / weight
    grouping.gain = apart * apart * weight * rest / table.whole
    if with_chance:
        grouping.chance = 2 * fabs(apart) * chance_of_grouping(
            table, grouping, table.variance * max(1 - grouping.gain / table.impurity, 0.0))
    return signal / weight + 0.5 * apart


cdef bint earns_case(const Crosstab* table, const Grouping* fewer, const Grouping* more, double least) noexcept nogil:
    """Whether one more case saves `least`, and more than its standard error."""
    cdef double moved = 0, saved = fewer.cost - more.cost
    cdef int level
    for level in range(table.n_levels):
        moved += weight_between(table, level, fewer.choice[fewer.case_of[level]], more.choice[more.case_of[level]])
    return saved > least and saved * saved > table.variance * moved


cdef Grouping best_grouping(Crosstab* table, bint is_thorough, bint with_chance) noexcept nogil:
    """Two cases; or, after a thorough look, a third where it adds enough to be worth reading."""
    cdef Grouping one, grouping, more
    memset(&one, 0, sizeof(Grouping))
    one.n_cases = 1
    choose_splits(table, &one)
    grouping = with_another_case(table, &one, 4 if is_thorough else 1)
    if grouping.n_cases < 2:
        return grouping
    if is_thorough and not table.is_signed:
        set_costs(table, measure(table, &grouping, False), table.facing)
        choose_splits(table, &one)
        choose_splits(table, &grouping)
    measure(table, &grouping, with_chance)
    if is_thorough and table.n_levels > 2:
        more = with_another_case(table, &grouping, 4)
        measure(table, &more, with_chance)
        if more.gain - more.chance > grouping.gain - grouping.chance and earns_case(
            table, &grouping, &more, tuned.THIRD_CASE_SHARE * (one.cost - grouping.cost)
        ):
            return more
    return grouping
