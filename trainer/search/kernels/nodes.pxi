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
    cdef Split best = no_split(), found, ratio
    cdef int i
    for i in range(data.n_ratios):
        if not data.stop[0]:
            found = best_ratio(data, work, data.ratios[2 * i], data.ratios[2 * i + 1], -INFINITY, INFINITY)
            keep_worthier(data, work, &best, found)
    if data.bivariate and work.columns.size() > 1:
        found = try_all_lines(data, work) if data.exhaustive else best_line(data, work, sample, current)
        ratio = no_split()
        if data.line_penalty > 0 and is_free_line(&found.node) and found.gain > single.gain:
            ratio = ratio_near(data, work, &found.node)
            keep_worthier(data, work, &best, ratio)
        if ratio.gain < (1 - tuned.RATIO_SHARE) * found.gain:
            keep_worthier(data, work, &best, found)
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


cdef enum:
    ROUTED_TOGETHER = 1024  # Few enough rows to stay in the cache.

cdef struct Routed:
    int32_t row, place


cdef void descend(const Data* data, const Node* nodes, int top, const int32_t* rows, int32_t* leaves,
                  Py_ssize_t n) noexcept nogil:
    """The leaf that each row reaches from the node `top`. Rows go down together, one node at a time."""
    cdef Routed routed[ROUTED_TOGETHER]
    cdef Routed spare[ROUTED_TOGETHER]
    cdef int i, count
    while n > 0 and not data.stop[0]:
        count = min(n, <Py_ssize_t>ROUTED_TOGETHER)
        for i in range(count):
            routed[i].row, routed[i].place = rows[i], i
        route(data, nodes, top, routed, spare, count, leaves)
        rows, leaves, n = rows + count, leaves + count, n - count


cdef void route(const Data* data, const Node* nodes, int index, Routed* routed, Routed* spare, int n,
                int32_t* leaves) noexcept nogil:
    """Only the smaller side recurses, which bounds the stack."""
    cdef int i, n_left
    while n and nodes[index].kind != LEAF:
        n_left = partition_routed(data, &nodes[index], routed, spare, n)
        if 2 * n_left < n:
            route(data, nodes, nodes[index].left, routed, spare, n_left, leaves)
            index, routed, n = nodes[index].right, routed + n_left, n - n_left
        else:
            route(data, nodes, nodes[index].right, routed + n_left, spare, n - n_left, leaves)
            index, n = nodes[index].left, n_left
    for i in range(n):
        leaves[routed[i].place] = index


cdef inline int partition_routed(const Data* data, const Node* node, Routed* routed, Routed* spare,
                                 int n) noexcept nogil:
    """As `partition`. A line that meets no missing value has a loop of its own, without a branch."""
    cdef const double* first = data.X + node.feature1
    cdef const double* second = first if node.feature2 < 0 else data.X + node.feature2
    cdef double w2 = node.w2, threshold = node.threshold
    cdef Py_ssize_t i, n_left = 0, width = data.n_features
    cdef Routed one
    if node.kind == LINE and not may_miss_value(data, node):
        for i in range(n):
            one = routed[i]
            routed[n_left] = spare[i - n_left] = one
            n_left += first[one.row * width] + w2 * second[one.row * width] < threshold
    else:
        for i in range(n):
            one = routed[i]
            routed[n_left] = spare[i - n_left] = one
            n_left += goes_left(node, row_of(data, one.row))
    memcpy(routed + n_left, spare, (n - n_left) * sizeof(Routed))
    return n_left
