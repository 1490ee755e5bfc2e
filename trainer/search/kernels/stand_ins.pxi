# The neutral rule for a missing value, which reads no label. On one feature it is the larger side. On two it
# is the stand-in with which the known value best imitates the split on the node's whole rows.

# Some of a node's rows: every `stride`th of `n`.
cdef struct RowSample:
    const int32_t* rows
    Py_ssize_t n, stride


cdef inline RowSample sample_of(const int32_t* rows, Py_ssize_t n, Py_ssize_t most) noexcept nogil:
    return RowSample(rows, n, (n - 1) // most + 1)


cdef bint is_left_larger(const Data* data, const Node* node, RowSample sample) noexcept nogil:
    cdef Py_ssize_t i = 0, lead = 0
    cdef const double* x
    while i < sample.n:
        x = row_of(data, sample.rows[i])
        if not misses_value(node, x):
            lead += data.count[sample.rows[i]] * (2 * goes_left(node, x) - 1)
        i += sample.stride
    return lead >= 0


cdef inline bint left_with(const Node* node, const double* x, int at, double value) noexcept nogil:
    """Whether a whole row would go left if its first (0) or second (1) value were this one."""
    return pair_goes_left(node, x[node.feature1] if at else value, value if at else x[node.feature2])


cdef double level_stand_in(const Data* data, Work* work, const Node* node, int at, RowSample sample) noexcept nogil:
    """For a feature of few values. Of those that imitate alike it is the commonest."""
    cdef double weight[CASE_SLOTS]
    cdef double example[CASE_SLOTS]
    cdef double agreement[1 << MOST_CASES]
    cdef int feature = node.feature2 if at else node.feature1, slot, case, effect, best = -1
    cdef int commonest[1 << MOST_CASES]  # Values that choose one case, or take one side in each, have one effect.
    cdef Py_ssize_t i = 0
    cdef const double* x
    memset(weight, 0, sizeof(weight))
    while i < sample.n:
        x = row_of(data, sample.rows[i])
        if not isnan(x[feature]):
            slot = case_slot(x[feature], data.halfway[feature])
            example[slot] = min(example[slot], x[feature]) if weight[slot] else x[feature]
            weight[slot] += data.weight[sample.rows[i]]
        i += sample.stride
    for effect in range(1 << MOST_CASES):
        commonest[effect], agreement[effect] = -1, 0
    for slot in range(CASE_SLOTS):
        if weight[slot]:
            effect = 0 if at else case_of(node, example[slot])
            for case in range(MOST_CASES * at):
                effect |= case_goes_left(node, case, example[slot]) << case
            if commonest[effect] < 0 or weight[slot] > weight[commonest[effect]]:
                commonest[effect] = slot
    for effect in range(1 << MOST_CASES):
        slot, i = commonest[effect], 0
        if slot < 0:
            continue
        agreement[effect] = 1e-6 * weight[slot]
        while i < sample.n:
            x = row_of(data, sample.rows[i])
            if not misses_value(node, x) and left_with(node, x, at, example[slot]) == goes_left(node, x):
                agreement[effect] += data.weight[sample.rows[i]]
            i += sample.stride
        if best < 0 or agreement[effect] > agreement[best]:
            best = effect
    return example[commonest[best]] if best >= 0 else NAN


cdef inline double agreement_at(const Work* work, double value) noexcept nogil:
    cdef size_t low = 0, high = work.turning.size(), middle
    while low < high:
        middle = (low + high) // 2
        if work.turning[middle].first <= value:
            low = middle + 1
        else:
            high = middle
    return work.turning[low - 1].second if low else 0


cdef double number_stand_in(const Data* data, Work* work, const Node* node, int at, RowSample sample) noexcept nogil:
    """A short number within the range of the node's values, and their median unless another imitates better.

    As the stand-in rises, each whole row changes side at one value. work.turning lists those values, each with
    the weight of rows that are on their own side from there on, less that before the first.
    """
    cdef int feature = node.feature2 if at else node.feature1, digits, choice
    cdef double sign = -1 if at and node.w2 < 0 else 1, turn, weight, wrong = 0, whole = 0, value
    cdef Py_ssize_t i = 0, n
    cdef const double* x
    work.turning.clear()
    work.known.clear()
    while i < sample.n:
        x, weight = row_of(data, sample.rows[i]), data.weight[sample.rows[i]]
        i += sample.stride
        if not isnan(x[feature]):
            work.known.push_back(x[feature])
        if misses_value(node, x):
            continue
        if node.kind != LINE:
            turn = node.cuts[case_of(node, x[node.feature1])]
        elif at:
            turn = (node.threshold - x[node.feature1]) / node.w2
        else:
            turn = node.threshold - node.w2 * x[node.feature2]
        whole += weight
        weight *= -sign if goes_left(node, x) else sign
        wrong += max(weight, 0.0)
        work.turning.push_back(pair[double, double](turn, weight))
    if work.known.empty():
        return NAN
    n = work.turning.size()
    sort(work.turning.begin(), work.turning.end())
    nth_element(work.known.begin(), work.known.begin() + work.known.size() // 2, work.known.end())
    cdef double median = work.known[work.known.size() // 2], low = median, high = median
    cdef bint are_whole = True
    for value in work.known:
        low, high, are_whole = min(low, value), max(high, value), are_whole and value == rint(value)
    for i in range(1, n):
        work.turning[i].second += work.turning[i - 1].second
    cdef double best = median, most = agreement_at(work, median), start, end
    for i in range(n + 1):
        start = max(work.turning[i - 1].first, low) if i else low
        end = min(work.turning[i].first, high) if i < n else high
        if start < end and (work.turning[i - 1].second if i else 0) > most:
            best, most = 0.5 * start + 0.5 * end, work.turning[i - 1].second if i else 0
    most -= tuned.STAND_IN_ERRORS * sqrt(max(wrong - most, 0.0) * whole / max(n, 1)) + 1e-9 * whole
    for digits in range(1, 16):
        for choice in range(2):
            value = best if choice else median
            value = to_digits(value, digits) if value else 0
            if are_whole and digits <= 2 and not high - low <= 1:  # A fraction of a yes or no is worth having.
                value = rint(value) + 0.0
            if low <= value <= high and agreement_at(work, value) >= most:
                return value
    return best


cdef void fit_stand_in(const Data* data, Work* work, Node* node, int at, RowSample sample) noexcept nogil:
    """For the first (0) or second (1) feature of a pair. It has none if no row here has a value."""
    cdef bint is_number = node.kind == LINE or (at and data.types[node.feature2] == NUMERIC and node.kind == CUT_CASES)
    cdef double value = (number_stand_in(data, work, node, at, sample) if is_number
                         else level_stand_in(data, work, node, at, sample))
    node.has_stand_in[at], node.stand_in[at] = not isnan(value), 0 if isnan(value) else value


cdef void fit_unneeded_stand_ins(const Data* data, Work* work, Node* node, const int32_t* rows,
                                 Py_ssize_t n) noexcept nogil:
    """Those for the features that all the node's rows have, and which thus move no row."""
    cdef int at, feature
    cdef Py_ssize_t i
    for at in range(2):
        feature = node.feature2 if at else node.feature1
        for i in range(n * data.has_missing[feature]):
            if isnan(row_of(data, rows[i])[feature]):
                break
        else:
            fit_stand_in(data, work, node, at, sample_of(rows, n, tuned.FINAL_IMITATED_ROWS))
