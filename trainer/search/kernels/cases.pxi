# The best split that pairs levels, or a two-valued number, with another feature.
# Pairs are listed by what each feature says alone, screened on crosstabs, and the best is made exact.

cdef enum:
    SCREENING_BINS = 16
    FINAL_BINS = 32


cdef double set_axis(const Data* data, Work* work, const Split* single) noexcept nogil:
    """Set work.axis, which makes one number of a class, and return the pivot. Both follow the best single split."""
    cdef const double* total = work.total.data()
    cdef double whole = weight_of(work, total), here = 0, low = 0, mean = 0
    cdef int k
    work.axis.assign(work.n_sums, 0.0)
    work.axis[work.n_sums - 1] = 1
    if work.criterion == SIGNED:
        return 0
    if single.node.kind != LEAF:
        sum_sides(data, work, &single.node)
        here = weight_of(work, work.below.data())
    cdef bint is_parted = 0 < here < whole * (1 - 1e-9)
    for k in range(work.n_sums):
        if is_parted and work.n_sums > 2:
            work.axis[k] = (total[k] - work.below[k]) / (whole - here) - work.below[k] / here
        mean += work.axis[k] * total[k] / whole
    for k in range(work.n_sums if work.criterion != SQUARED else 0):
        work.axis[k] -= mean
    if not (is_parted and single.gain > 0):
        return 0
    for k in range(work.n_sums):
        low += work.axis[k] * work.below[k]
    # A single split that may be noise must not draw the pivot into a tail.
    return 0.5 * (low / here - low / (whole - here)) * single.gain / (single.gain + 10 * work.noise)


cdef void start_crosstab(Work* work, Batch* batch, Crosstab* table) noexcept nogil:
    """Give each row of a batch its two sums."""
    cdef int i, source
    cdef double weight, value, squares = 0
    work.row_sums.resize(2 * batch.targets.n_rows)
    table.is_signed, table.least_weight = work.criterion == SIGNED, batch.targets.least_weight
    table.whole = table.total = table.impurity = 0
    for i in range(batch.targets.n_rows):
        source, weight = i if batch == &work.all else work.picked[i], batch.value[i]
        if table.is_signed:
            value = weight
            weight *= weight
        else:
            value = (work.signal[source] / work.weight[source] if work.criterion == SQUARED
                     else work.axis[work.label[source]])
            table.impurity += weight * value * value
            value *= weight
        work.row_sums[2 * i], work.row_sums[2 * i + 1] = weight, value
        table.whole, table.total, squares = table.whole + weight, table.total + value, squares + value * value
    table.variance = squares / table.whole


cdef void code_rows(const Data* data, Work* work, Batch* batch, Coded* coded, uint8_t* codes, int bins) noexcept nogil:
    """Each row's level or bin. A missing value takes the code after the last."""
    cdef int i, n = batch.targets.n_rows, most = 0
    cdef const Spread* spread
    cdef double value, halfway = data.halfway[coded.feature]
    coded.codes, coded.n_codes = codes, bins
    if coded.rank == MANY_VALUES:
        spread = &work.columns[coded.column].spread
        bin_column(column_of(batch, coded.column), batch.length, spread.mean, spread.deviation, bins, codes)
        return
    for i in range(n):
        value = row_of(data, work.row[i if batch == &work.all else work.picked[i]])[coded.feature]
        codes[i] = 255 if value != value else case_slot(value, halfway)
        most = max(most, codes[i] if value == value else 0)
    coded.n_codes = most + 1
    for i in range(n):
        codes[i] = min(codes[i], <uint8_t>coded.n_codes)


cdef double merit_alone(Work* work, const Crosstab* table, const Coded* coded, int n_rows) noexcept nogil:
    """Chi-squared over the feature's codes, less what noise would give. -inf where it has only one."""
    cdef double sums[2 * CASE_SLOTS + 2]
    cdef double merit = 0
    cdef int i, n_present = 0
    memset(sums, 0, 2 * (coded.n_codes + 1) * sizeof(double))
    for i in range(n_rows):
        sums[2 * coded.codes[i]] += work.row_sums[2 * i]
        sums[2 * coded.codes[i] + 1] += work.row_sums[2 * i + 1]
    for i in range(coded.n_codes):
        if sums[2 * i] > 0:
            merit += sums[2 * i + 1] * sums[2 * i + 1] / sums[2 * i] - table.variance
            n_present += 1
    return merit if n_present > 1 else -INFINITY


cdef void list_coded(const Data* data, Work* work, Batch* sample, const Crosstab* table,
                     const Node* current) noexcept nogil:
    """Fill work.coded with the features that vary here, and work.keyed with their order of merit."""
    cdef Coded coded
    cdef int feature, column = 0
    cdef double merit
    work.codes.resize((data.n_features + 1) * sample.length)
    work.coded.clear()
    work.keyed.clear()
    for feature in range(data.n_features):
        coded.feature, coded.column, coded.rank = feature, column, data.types[feature]
        coded.is_ordered = coded.rank != CATEGORICAL
        if coded.rank == NUMERIC:
            if column == <int>work.columns.size() or work.columns[column].feature != feature:
                continue
            column += 1
            coded.rank = MANY_VALUES if isnan(data.halfway[feature]) else TWO_VALUES
        code_rows(data, work, sample, &coded, work.codes.data() + <Py_ssize_t>feature * sample.length, SCREENING_BINS)
        merit = merit_alone(work, table, &coded, sample.targets.n_rows)
        if merit > -INFINITY:
            if current != NULL and (feature == current.feature1 or feature == current.feature2):
                merit = INFINITY
            work.keyed.push_back(Keyed(-merit, work.coded.size()))
            work.coded.push_back(coded)
    sort(work.keyed.begin(), work.keyed.end())


cdef void list_cased_pairs(const Data* data, Work* work) noexcept nogil:
    """Fill work.ranked by the product of the features' places, so that a strong one meets many others."""
    cdef int n = work.coded.size(), i, j, first, second, n_listed
    cdef int wanted = n * n if data.exhaustive else data.effort.crosstabs
    cdef const Coded* coded = work.coded.data()
    work.ranked.clear()
    for i in range(n):
        n_listed = 0
        for j in range(i + 1, n):
            first, second = work.keyed[i].second, work.keyed[j].second
            if coded[second].rank < coded[first].rank or (
                coded[second].rank == coded[first].rank and coded[second].n_codes < coded[first].n_codes
            ):
                first, second = second, first
            if coded[first].rank != MANY_VALUES and data.casable[
                coded[first].feature * data.n_features + coded[second].feature
            ]:
                work.ranked.push_back(Keyed((i + 1.0) * (j + 1.0), first * n + second))
                n_listed += 1
                if n_listed == wanted:
                    break
        if <int>work.ranked.size() >= 4 * wanted:
            break
    keep_first(&work.ranked, wanted)


cdef bint is_nested(const Data* data, Work* work, int feature, int facing, uint64_t low, uint64_t high) noexcept nogil:
    """Whether a two-valued feature's constraint holds, given as bit sets what goes left at each value."""
    cdef float way = facing * direction_of(data, work, feature, 1, -1, 0)
    return way == 0 or (high & ~low if way > 0 else low & ~high) == 0


cdef Grouping group_pair(const Data* data, Work* work, Crosstab* table, const Coded* first, const Coded* second,
                         int n_rows, double pivot, bint is_thorough) noexcept nogil:
    fill_crosstab(work, table, first, second, n_rows)
    orient(table, pivot, direction_of(data, work, second.feature, 1, -1, 0))
    cdef Grouping grouping = best_grouping(table, is_thorough, data.pair_margin > 0)
    cdef uint64_t low = grouping.choice[grouping.case_of[0]], high = grouping.choice[grouping.case_of[1]]
    if table.is_ordered:
        low, high = low > high, high > low
    if not is_nested(data, work, first.feature, table.facing, low, high):
        grouping.gain = 0
    return grouping


cdef double edge_of(const Data* data, Work* work, const Coded* coded, double bin) noexcept nogil:
    """The value at which one of a feature's bins starts."""
    if coded.rank != MANY_VALUES:
        return bin - 0.5 if coded.rank == ORDINAL else data.halfway[coded.feature]
    cdef const Column* column = &work.columns[coded.column]
    return column.centre + column.scale * (column.spread.mean + column.spread.deviation * line_edge(bin, coded.n_codes))


cdef Node as_node(const Data* data, Work* work, const Crosstab* table, const Grouping* grouping, const Coded* first,
                  const Coded* second) noexcept nogil:
    """A grouping as a node. What no row here shows follows its neighbour in order, or else the most rows."""
    cdef Node node = no_split().node
    cdef double weight[CASE_SLOTS + 1]
    cdef double overall[CASE_SLOTS + 1]
    cdef double left_cost[CASE_SLOTS + 1]
    cdef double left, heaviest = 0
    cdef int case, slot, level = 0, usual = 0
    cdef bint is_left
    node.kind, node.threshold = CUT_CASES if table.is_ordered else SET_CASES, data.halfway[first.feature]
    node.feature1, node.feature2 = first.feature, second.feature
    pool(table, grouping, table.weight, -1, overall)
    pool(table, grouping, table.left_cost, -1, left_cost)
    for case in range(grouping.n_cases):
        pool(table, grouping, table.weight, case, weight)
        if weight[table.n_bins] > heaviest:
            usual, heaviest = case, weight[table.n_bins]
        left = chosen_sum(table, weight, grouping.choice[case]) / max(weight[table.n_bins], 1e-300)
        if table.is_ordered:
            node.cuts[case] = (-INFINITY if left == 0 else INFINITY if left == 1
                               else edge_of(data, work, second, grouping.choice[case]))
            continue
        for slot in range(CASE_SLOTS):
            is_left = left > 0.5
            if slot < table.n_bins and weight[slot] > 0:
                is_left = (grouping.choice[case] >> slot) & 1
            elif slot < table.n_bins and overall[slot] > 0 and 1e-9 < left < 1 - 1e-9:
                is_left = left_cost[slot] < 0
            node.levels[case] |= (<uint64_t>is_left) << slot
    case = grouping.case_of[0]
    for slot in range(CASE_SLOTS):
        if level < table.n_levels and table.slot[level] == slot:
            case, level = grouping.case_of[level], level + 1
        elif not table.is_in_runs:
            case = usual
        if case:
            node.cases[case - 1] |= (<uint64_t>1) << slot
    return node


cdef void sweep_case(const Data* data, Work* work, Node* node, int case, double low, double high) noexcept nogil:
    """Make one case's threshold exact, while the rows of the others keep their sides."""
    cdef int i
    cdef const double* x
    cdef double value
    for i in range(work.n_rows):
        x = row_of(data, work.row[i])
        value = x[node.feature2]
        if isnan(value) or isnan(x[node.feature1]):
            value = NAN
        elif case_of(node, x[node.feature1]) != case:
            value = -INFINITY if goes_left(node, x) else INFINITY
        work.projection[i] = value
    cdef Split found = sweep_about(data, work, direction_of(data, work, node.feature2, 1, -1, 0), 0, low, high)
    if found.node.kind != LEAF:
        node.cuts[case] = found.node.threshold


cdef Split exact_cases(const Data* data, Work* work, const Crosstab* table, const Grouping* grouping, const Coded* first,
                       const Coded* second) noexcept nogil:
    cdef Node node = as_node(data, work, table, grouping, first, second)
    cdef int case, one = grouping.case_of[0], other = grouping.case_of[1]
    cdef bint is_cut = False, differs = False
    for case in range(grouping.n_cases):
        if second.rank == MANY_VALUES and isfinite(node.cuts[case]):
            sweep_case(data, work, &node, case, edge_of(data, work, second, grouping.choice[case] - 1.0),
                       edge_of(data, work, second, grouping.choice[case] + 1.0))
        is_cut |= isfinite(node.cuts[case]) if table.is_ordered else 0 != node.levels[case] != ~(<uint64_t>0)
        differs |= node.cuts[case] != node.cuts[0] or node.levels[case] != node.levels[0]
    cdef Split found = evaluated(data, work, &node, direction_of(data, work, second.feature, 1, -1, 0))
    cdef uint64_t low = node.cuts[one] > node.cuts[other] if table.is_ordered else node.levels[one]
    cdef uint64_t high = node.cuts[other] > node.cuts[one] if table.is_ordered else node.levels[other]
    if not (is_cut and differs and is_nested(data, work, first.feature, -1 if found.flipped else 1, low, high)):
        return no_split()
    found.gain -= fabs(found.gain) * grouping.chance / grouping.gain if found.node.kind != LEAF else 0
    return found


cdef Split best_cases(const Data* data, Work* work, Batch* sample, const Split* single,
                      const Node* current) noexcept nogil:
    cdef double pivot = set_axis(data, work, single), most = 0
    cdef Crosstab table
    cdef Grouping grouping
    cdef Coded first, second
    cdef Split best = no_split()
    cdef size_t index
    start_crosstab(work, sample, &table)
    list_coded(data, work, sample, &table, current)
    list_cased_pairs(data, work)
    cdef int n = work.coded.size(), winner = -1
    for index in range(work.ranked.size()):
        if data.stop[0]:
            return best
        grouping = group_pair(data, work, &table, &work.coded[work.ranked[index].second // n],
                         &work.coded[work.ranked[index].second % n], sample.targets.n_rows, pivot, False)
        work.ranked[index].first = grouping.chance - grouping.gain
    keep_first(&work.ranked, data.effort.groupings)
    if sample != &work.all:
        start_crosstab(work, &work.all, &table)
    work.codes.resize(2 * work.all.length)
    for index in range(work.ranked.size()):
        first, second = work.coded[work.ranked[index].second // n], work.coded[work.ranked[index].second % n]
        code_rows(data, work, &work.all, &first, work.codes.data(), FINAL_BINS)
        code_rows(data, work, &work.all, &second, work.codes.data() + work.all.length, FINAL_BINS)
        grouping = group_pair(data, work, &table, &first, &second, work.n_rows, pivot, True)
        if grouping.gain - grouping.chance > most:
            keep_better(&best, exact_cases(data, work, &table, &grouping, &first, &second))
            most = grouping.gain - grouping.chance if best.node.kind != LEAF else 0
    if current != NULL and not (current.feature1 == best.node.feature1 and current.feature2 == best.node.feature2):
        best.gain -= (data.pair_margin > 0) * tuned.CASES_MARGIN * work.noise
    return best
