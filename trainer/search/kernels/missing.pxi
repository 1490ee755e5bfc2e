# Where a split's missing values go: by the neutral rule, unless enough of them clearly belong on one side.
#
# The sweeps put all missing rows on their better side, which is quick. Each split that they find is then
# given the rule that will be used, and competes with its gain under that.

# What it would save to move some of a node's real rows to the other side.
cdef struct Evidence:
    double saving, squares, rows


cdef inline bint is_clear(const Evidence* evidence, double errors) noexcept nogil:
    return evidence.rows >= tuned.LEAST_MISSING_ROWS and evidence.saving > errors * sqrt(evidence.squares)


cdef void describe_sides(const Data* data, Work* work, const Node* node) noexcept nogil:
    """In growth, set work.side_terms for `cost_of_left` from the rows that have their values."""
    cdef int k, side, width = work.n_sums + 1
    cdef const double* sums
    cdef double whole = weight_of(work, work.total.data())
    sum_sides(data, work, node)
    work.side_terms.assign(work.n_sums + 2, 0.0)
    for side in range(2):  # One more row, like the node's, keeps a small side's figures finite.
        sums = work.below.data() + side * width
        if work.criterion == SQUARED:
            work.side_terms[side] = (sums[1] + work.total[1] / whole) / (sums[0] + 1)
            continue
        for k in range(work.n_sums):
            work.side_terms[k] += (2 * side - 1) * log((sums[k] + work.total[k] / whole) / (weight_of(work, sums) + 1))


cdef inline double cost_of_left(const Work* work, int i, bint flipped) noexcept nogil:
    """How much more a row loses if it meets the split's condition than if it fails it."""
    if work.criterion == SIGNED:
        return -work.weight[i] if flipped else work.weight[i]
    if work.criterion != SQUARED:
        return work.weight[i] * work.side_terms[work.label[i]]
    cdef double left = work.side_terms[0], right = work.side_terms[1]
    return (right - left) * (2 * work.signal[i] - work.weight[i] * (left + right))


cdef inline void add_evidence(Evidence* evidence, double saving, int count) noexcept nogil:
    evidence.saving += saving
    evidence.squares += saving * saving / count
    evidence.rows += count


cdef inline bint left_if_missing(const Node* node, const double* x, int at) noexcept nogil:
    if node.feature2 < 0:
        return node.missing_left
    return left_with(node, x, at, node.stand_in[at])


cdef void give_own_sides(const Data* data, Work* work, Split* split, bint is_chosen) noexcept nogil:
    """Depart from the neutral rule for each feature whose missing rows clearly belong on one side.

    Until a split `is_chosen`, the values of each of its features must count too. Otherwise the split is really
    about what is missing, and one that says so should win.
    """
    cdef Node* node = &split.node
    cdef Evidence own[2][2]  # [feature][side that the missing rows would take]
    cdef Evidence values[2]  # Of the whole rows, for their own side against that of a missing value.
    cdef double savings[2]
    cdef bint keeps[2][2]
    cdef int i, at, side, count, n_features = 1 + (node.feature2 >= 0)
    cdef bint left, is_whole
    cdef double saving
    cdef const double* x
    memset(own, 0, sizeof(own))
    memset(values, 0, sizeof(values))
    for i in range(work.n_rows):
        x, count = row_of(data, work.row[i]), data.count[work.row[i]]
        if not count:
            continue
        left, is_whole = goes_left(node, x), not misses_value(node, x)
        saving = cost_of_left(work, i, split.flipped) * (2 * left - 1)
        for at in range(n_features):
            if isnan(x[node.feature2 if at else node.feature1]):
                add_evidence(&own[at][not left], saving, count)
            elif is_whole and left != left_if_missing(node, x, at):
                add_evidence(&values[at], -saving, count)
    for at in range(n_features):
        if not (is_chosen or is_clear(&values[at], tuned.VALUE_ERRORS)):
            return
    for side in range(2):
        savings[side] = 0
        for at in range(2):
            keeps[at][side] = is_clear(&own[at][side], tuned.MISSING_ERRORS) and (
                is_chosen or n_features == 1 or values[at].saving > tuned.VALUE_SHARE * own[at][side].saving)
            savings[side] += keeps[at][side] * own[at][side].saving
    side = savings[1] > savings[0]
    for at in range(n_features):
        if keeps[at][side]:
            node.missing_left, node.has_stand_in[at] = side, False


cdef void set_missing_rule(const Data* data, Work* work, Split* split, bint is_chosen) noexcept nogil:
    cdef Node* node = &split.node
    cdef RowSample sample = sample_of(work.node_rows, work.n_node_rows, tuned.IMITATED_ROWS)
    cdef int at
    if is_chosen:
        sample = sample_of(work.node_rows, work.n_node_rows, tuned.FINAL_IMITATED_ROWS)
    if node.feature2 < 0:
        node.missing_left = is_left_larger(data, node, sample)
    for at in range(2 * (node.feature2 >= 0)):
        fit_stand_in(data, work, node, at, sample)
    if work.criterion != SIGNED:
        describe_sides(data, work, node)
    give_own_sides(data, work, split, is_chosen)


cdef inline bint may_miss_value(const Data* data, const Node* node) noexcept nogil:
    return node.kind != LEAF and node.kind != MISSING and (
        data.has_missing[node.feature1] or (node.feature2 >= 0 and data.has_missing[node.feature2]))


cdef double gain_as_it_is(const Data* data, Work* work, const Split* split) noexcept nogil:
    """-inf if its sides have changed places, since a constraint may have asked for their order."""
    cdef int i
    cdef int width = work.n_sums + 1
    work.left.assign(2 * width, 0.0)  # The second half takes the rows that go right, which spares a branch.
    for i in range(work.n_rows):
        add_row(work, work.left.data() + width * (1 - goes_left(&split.node, row_of(data, work.row[i]))), i)
    if work.n_sums <= 2 and (lean_of(work, work.left.data()) > 0) != split.flipped:
        return -INFINITY
    return gain_of(data, work, work.left.data())


cdef Split with_missing_rule(const Data* data, Work* work, Split split) noexcept nogil:
    """A split that a sweep found, under the rule that will be used."""
    if not may_miss_value(data, &split.node):
        return split
    cdef double chance = gain_as_it_is(data, work, &split) - split.gain  # What the search took off for chance.
    set_missing_rule(data, work, &split, False)
    split.gain = gain_as_it_is(data, work, &split) - max(chance, 0.0)
    return split if split.gain > -INFINITY else no_split()


cdef Split split_on_missing(const Data* data, Work* work, int feature) noexcept nogil:
    """Whether a value is missing, if enough rows lack it and they differ by more than chance."""
    cdef Split split = no_split()
    cdef int i
    work.missing.assign(work.n_sums + 1, 0.0)
    for i in range(work.n_rows):
        if isnan(row_of(data, work.row[i])[feature]):
            add_row(work, work.missing.data(), i)
    cdef double rows = work.missing[work.n_sums]
    if min(rows, work.total[work.n_sums] - rows) < tuned.LEAST_MISSING_ROWS:
        return split
    cdef double gain = gain_of(data, work, work.missing.data())
    # TAO has its own test of every change.
    if work.criterion == SIGNED or gain > min(tuned.MISSING_MARGIN * work.noise, 0.5 * work.impurity):
        split.gain, split.flipped = gain, lean_of(work, work.missing.data()) > 0
        split.node.kind, split.node.feature1, split.node.missing_left = MISSING, feature, True
    return split
