# The best set of levels. Missing values are one more level, in the slot after the last.

cdef inline double* sums_of_level(Work* work, int slot) noexcept nogil:
    return work.level_sums.data() + slot * (work.n_sums + 1)


cdef inline void add_level(Work* work, int slot) noexcept nogil:
    cdef int k
    for k in range(work.n_sums + 1):
        work.left[k] += sums_of_level(work, slot)[k]


cdef inline void send_left(Node* node, int slot) noexcept nogil:
    if slot == LEVEL_SLOTS:
        node.missing_left = True
    else:
        node.levels[slot >> 6] |= (<uint64_t>1) << (slot & 63)


cdef Split best_prefix(const Data* data, Work* work, const Keyed* order, int n_levels) noexcept nogil:
    """The best cut of the levels, taken in a given order. Leaves its left sums in work.below."""
    cdef Split best = no_split()
    cdef int i, cut = 0
    cdef double gain
    work.left.assign(work.n_sums + 1, 0.0)
    for i in range(n_levels - 1):
        add_level(work, order[i].second)
        gain = gain_of(data, work, work.left.data())
        if gain > best.gain:
            best.gain, best.flipped, cut = gain, lean_of(work, work.left.data()) > 0, i + 1
            best.node.kind = LEVELS
            work.below = work.left
    for i in range(cut):
        send_left(&best.node, order[i].second)
    return best


cdef Split best_along_axis(const Data* data, Work* work, Keyed* order, int n_levels) noexcept nogil:
    """Order the levels by their mean along work.axis, shrinking rare ones to the middle, and cut."""
    cdef int i, k
    cdef double whole = weight_of(work, work.total.data()), weight, key
    cdef const double* sums
    for i in range(n_levels):
        sums = sums_of_level(work, order[i].second)
        key = sums[0]
        if work.criterion != SIGNED:
            weight, key = weight_of(work, sums), 0
            for k in range(work.n_sums):
                key += work.axis[k] * (sums[k] - work.total[k] * weight / whole)
            key /= weight + 2 * data.pair_margin
        order[i].first = key
    sort(order, order + n_levels)
    return best_prefix(data, work, order, n_levels)


cdef Split best_level_set(const Data* data, Work* work, Keyed* order, int n_levels) noexcept nogil:
    """Exact for two classes and for values. With more classes, start from each heavy one and improve."""
    cdef Split best = no_split(), found
    cdef int start, k, step
    cdef bint many = work.n_sums > 2
    cdef double whole = weight_of(work, work.total.data()), here
    for start in range(min(work.n_sums, 6) if many else 1):
        work.axis.assign(work.n_sums, 0.0)
        work.axis[start if many else work.n_sums - 1] = 1
        for step in range(3 if many else 1):
            found = best_along_axis(data, work, order, n_levels)
            if found.node.kind == LEAF:
                break
            keep_better(&best, found)
            here = weight_of(work, work.below.data())
            for k in range(work.n_sums):
                work.axis[k] = work.below[k] / here - (work.total[k] - work.below[k]) / (whole - here)
    return best


cdef inline double chance_of_choice(double margin, double variance) noexcept nogil:
    """About what chance adds to a choice between two ways: most where its margin is small beside its noise."""
    return 0.6 * sqrt(variance) * exp(-0.5 * margin * margin / variance) if margin * margin < 25 * variance else 0


cdef double chance_of_levels(Work* work, const Keyed* order, int n_levels, const double* squares) noexcept nogil:
    """About the gain that so many levels would find in pure noise."""
    cdef double chance = 0, root
    cdef int i
    if work.criterion != SIGNED:
        root = sqrt(n_levels - 1) + sqrt(work.n_sums - 1) - 1
        return 0.5 * work.noise * (root * root - (work.n_sums - 1))
    for i in range(n_levels):
        chance += chance_of_choice(sums_of_level(work, order[i].second)[0], squares[order[i].second])
    return chance * (n_levels - 2) / n_levels


cdef Split split_on_levels(const Data* data, Work* work, int feature) noexcept nogil:
    cdef Keyed order[LEVEL_SLOTS + 2]
    cdef double squares[LEVEL_SLOTS + 1]
    cdef Split best
    cdef int i, slot, n_levels = 0
    cdef double value
    cdef bint has_missing
    work.level_sums.assign((LEVEL_SLOTS + 1) * (work.n_sums + 1), 0.0)
    memset(squares, 0, sizeof(squares))
    for i in range(work.n_rows):
        value = row_of(data, work.row[i])[feature]
        slot = LEVEL_SLOTS if value != value else level_slot(value)
        add_row(work, sums_of_level(work, slot), i)
        squares[slot] += work.weight[i] * work.weight[i]
    for slot in range(LEVEL_SLOTS + 1):
        if squares[slot] > 0:
            order[1 + n_levels] = Keyed(0, slot)
            n_levels += 1
    has_missing = squares[LEVEL_SLOTS] > 0
    if n_levels - has_missing < 2:
        best = no_split()
    elif data.types[feature] == ORDINAL:
        best = best_prefix(data, work, order + 1, n_levels)
        if has_missing:
            order[0] = Keyed(0, LEVEL_SLOTS)
            keep_better(&best, best_prefix(data, work, order, n_levels))
        for slot in range(LEVEL_SLOTS - 1, 0, -1):  # Levels that are absent here keep their place.
            if (best.node.levels[slot >> 6] >> (slot & 63)) & 1:
                send_left(&best.node, slot - 1)
    else:
        best = best_level_set(data, work, order + 1, n_levels)
        best.gain -= (data.pair_margin > 0) * chance_of_levels(work, order + 1, n_levels, squares)
    best.node.feature1 = feature
    best = with_missing_rule(data, work, best)
    if has_missing:  # A set that holds all present levels or none reads better as a split of missingness.
        value = best.gain
        best.gain -= 1e-9 * fabs(value)
        keep_better(&best, split_on_missing(data, work, feature))
    return best
