# A node's best splits on one feature and on two, the greedy split of a leaf, and routing rows to leaves.

cdef Batch* prepare_columns(const Data* data, Work* work) noexcept nogil:
    load_columns(data, work)
    cdef Batch* sample = draw_sample(data, work)
    measure_columns(work, sample)
    score_columns(data, work)
    return sample


cdef Split best_single(const Data* data, Work* work) noexcept nogil:
    cdef Split best = best_threshold(data, work)
    cdef int feature
    for feature in work.with_missing:
        keep_better(&best, split_on_missing(data, work, feature))
    for feature in range(data.n_features):
        if data.types[feature] != NUMERIC:
            keep_better(&best, split_on_levels(data, work, feature))
    return best


cdef inline double net_gain(const Data* data, const Work* work, const Split* split) noexcept nogil:
    """Less what a free line pays, in the unit of the node's criterion."""
    cdef double unit = work.noise if work.criterion == GINI else 2 * work.variance
    return split.gain - is_free_line(&split.node) * data.line_penalty * unit


cdef inline void keep_worthier(const Data* data, Work* work, Split* best, Split found) noexcept nogil:
    found = with_missing_rule(data, work, found)
    if net_gain(data, work, &found) > net_gain(data, work, best):
        best[0] = found


cdef Split best_pair(const Data* data, Work* work, Batch* sample, const Split* single,
                     const Node* current) noexcept nogil:
    cdef Split best = no_split(), found
    cdef int i
    for i in range(data.n_ratios):
        if not data.stop[0]:
            found = best_ratio(data, work, data.ratios[2 * i], data.ratios[2 * i + 1], -INFINITY, INFINITY)
            keep_worthier(data, work, &best, found)
    if data.bivariate and work.columns.size() > 1:
        found = try_all_lines(data, work) if data.exhaustive else best_line(data, work, sample, current)
        keep_worthier(data, work, &best, found)
        if data.line_penalty > 0 and is_free_line(&found.node) and found.gain > single.gain:
            keep_worthier(data, work, &best, ratio_near(data, work, &found.node))
    if data.casable != NULL:
        keep_worthier(data, work, &best, best_cases(data, work, sample, single, current))
    return best


cdef Split split_leaf(const Data* data, Work* work, const int32_t* rows, Py_ssize_t n,
                      double least_loss, double pair_penalty) noexcept nogil:
    """The greedy split of a leaf, or none when the leaf's whole loss could not pay for one."""
    cdef bint has_classes = data.n_classes and not data.is_soft
    cdef double loss = load_classes(data, work, rows, n) if has_classes else load_values(data, work, rows, n)
    if loss <= least_loss or not work.impurity > 0:
        return no_split()
    if weight_of(work, work.total.data()) < 1.99 * data.min_weight_leaf or (
        data.min_samples_leaf > 1 and work.total[work.n_sums] < 1.99 * data.min_samples_leaf
    ):
        return no_split()
    work.node_rows, work.n_node_rows = rows, n
    cdef Batch* sample = prepare_columns(data, work)
    cdef Split best = best_single(data, work), paired
    # A pair has many more ways to fit noise, so it must win by a margin, and by its own penalty.
    cdef double margin = max(min(data.pair_margin * work.noise, 0.3 * work.impurity),
                             2 * work.variance * pair_penalty) + 1e-9 * work.impurity
    if best.gain + margin < work.impurity or is_curved(data):
        paired = best_pair(data, work, sample, &best, NULL)
        paired.gain = net_gain(data, work, &paired)
        if paired.gain > best.gain + margin:
            best = paired
    best.gain /= 2 * work.variance
    return best


cdef Py_ssize_t partition(const Data* data, const Node* node, int32_t* rows, int32_t* spare,
                          Py_ssize_t n) noexcept nogil:
    """Put the rows that go left first, keeping their order, and count them."""
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t row
    for i in range(n):
        row = rows[i]
        rows[n_left] = spare[i - n_left] = row
        n_left += goes_left(node, row_of(data, row))
    memcpy(rows + n_left, spare, (n - n_left) * sizeof(int32_t))
    return n_left


cdef void descend(const Data* data, const Node* nodes, const int32_t* rows, int32_t* at,
                  Py_ssize_t n) noexcept nogil:
    """Move each row from its node in `at` down to a leaf. Rows step together, which spares the CPU's branch predictor."""
    cdef int active[128]
    cdef int i, k, n_active, n_still
    cdef const Node* node
    cdef int32_t reached
    while n > 0 and not data.stop[0]:
        n_active = 0
        for i in range(min(n, 128)):
            active[n_active] = i
            n_active += nodes[at[i]].kind != LEAF
        while n_active:
            n_still = 0
            for k in range(n_active):
                i = active[k]
                node = &nodes[at[i]]
                reached = at[i] = (&node.left)[1 - goes_left(node, row_of(data, rows[i]))]
                active[n_still] = i
                n_still += nodes[reached].kind != LEAF
            n_active = n_still
        rows, at, n = rows + 128, at + 128, n - 128
