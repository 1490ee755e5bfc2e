# TAO's problem at one decision node. A row's preference is s = loss_left - loss_right.

# One TAO pass. Arrays of rows are in leaf order, so that each node's rows are one span.
cdef struct Pass:
    Node* nodes
    const int32_t* rows
    const int64_t* start      # [nodes + 1]
    const int32_t* past       # [nodes]: the first node after each subtree
    const double* loss_terms     # [nodes, classes]: each class's loss; [nodes, 2]: a and b of a + b*y; or the value
    const double* risk        # [nodes]
    double* penalty           # [nodes]: the sum of phi over each subtree
    double* leaf_size         # [nodes, 2], scratch: real rows and weight
    int32_t* leaf
    int32_t* other_leaf       # The leaf that each row would reach on the other side of its node.
    uint8_t* went_left
    double* preference
    double lambda_, bivariate_cost, line_penalty, significance
    # Only in a pass that rounds, where no leaf may be emptied.
    double* stated            # [nodes]: each line's threshold as it is to print
    const double* step        # As bitao.trainer.search.traits.Traits.
    double slack              # A rise in the loss that any node may cause. If negative, no row may move.
    double ratio_slack        # The rise that a ratio may cause, since real labels could not show it.


cdef inline double loss_at(const Data* data, const Pass* state, int32_t leaf, int32_t row) noexcept nogil:
    if data.is_soft:
        return (1 - data.y[row]) * state.loss_terms[2 * leaf] + data.y[row] * state.loss_terms[2 * leaf + 1]
    if data.loss == LINEAR_LOSS:
        return state.loss_terms[2 * leaf] + data.y[row] * state.loss_terms[2 * leaf + 1]
    if data.n_classes:
        return state.loss_terms[<Py_ssize_t>leaf * data.n_classes + <int>data.y[row]]
    cdef double miss = fabs(data.y[row] - state.loss_terms[leaf])
    return miss if data.loss == ABSOLUTE_LOSS else miss * miss


# The totals of a node's preferences. A split's loss is the sum of s over the rows that it sends left.
cdef struct Preferences:
    Py_ssize_t first, end
    double now, all_left, ideal  # The losses of the present split, of sending all left, and of a perfect split.
    double size                  # The sum of |s|.
    double tie                   # Differences below this are rounding.
    uint64_t row_hash              # A hash of the rows with a preference, and of the side that each prefers.

cdef struct Candidate:
    Split split
    double loss, cost  # The cost is the loss plus lambda * phi, and what a free line pays.
    double standard_error       # The standard error of the change from the present split.


cdef void optimise_node(const Data* data, Work* work, Pass* state, int index) noexcept nogil:
    """Splits on no feature, one and two compete with the present one. The cheapest wins; ties go to fewer."""
    cdef Node* node = &state.nodes[index]
    cdef Preferences totals = find_preferences(data, state, index)
    if data.stop[0]:
        return
    cdef Candidate best = present_split(state, node, &totals), none = no_feature(state, node, &totals), one, two
    cdef Batch* sample
    if is_unsolved(data, state, node, &totals):
        sample = load_node(data, work, state, node, &totals)
        one = as_candidate(data, work, state, index, best_single(data, work), &best, &totals)
        if displaces(state, &one, &best, &totals):
            best = one
        if totals.ideal + state.lambda_ * state.bivariate_cost < best.cost - totals.tie:
            two = as_candidate(data, work, state, index, best_pair(data, work, sample, &one.split, node), &best, &totals)
            if displaces(state, &two, &best, &totals):
                best = two
        remember(data, node, &totals, &best, &one)
    adopt(data, state, index, &none if none.cost <= best.cost + totals.tie else &best, &totals)


cdef void review_node(const Data* data, Work* work, Pass* state, int index) noexcept nogil:
    """Set a split's rule for missing values anew, on the rows that reach it in the end."""
    cdef Node* node = &state.nodes[index]
    if not (may_miss_value(data, node) or node.kind == MISSING):
        return
    cdef Preferences totals = find_preferences(data, state, index)
    cdef Candidate chosen = present_split(state, node, &totals)
    if data.stop[0]:
        return
    load_preferences(data, work, state.rows + totals.first, state.preference + totals.first, totals.end - totals.first)
    chosen.split.node.left = -1
    if node.kind != MISSING:
        set_missing_rule(data, work, &chosen.split, True)
        if on_all_rows(data, state, index, chosen.split).loss < INFINITY:
            adopt(data, state, index, &chosen, &totals)
    elif real_rows(data, state.rows + totals.first, state.start[node.right] - totals.first) < tuned.LEAST_MISSING_ROWS:
        chosen.split = no_split()
        adopt(data, state, index, &chosen, &totals)


cdef Py_ssize_t real_rows(const Data* data, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, total = 0
    for i in range(n):
        total += data.count[rows[i]]
    return total


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    key = (key + 1) * <uint64_t>0x9E3779B97F4A7C15ULL
    return (key ^ (key >> 29)) * <uint64_t>0xD6E8FEB86659FD93ULL


cdef Preferences find_preferences(const Data* data, Pass* state, int index) noexcept nogil:
    """Send each of a node's rows down its other subtree too, and set its preference."""
    cdef const Node* node = &state.nodes[index]
    cdef Preferences totals = Preferences(state.start[index], state.start[state.past[index]], 0, 0, 0, 0, 0, 0)
    cdef Py_ssize_t i
    cdef int32_t row
    cdef double s
    cdef Py_ssize_t first = totals.first, middle = state.start[node.right]
    memset(state.went_left + first, True, middle - first)
    memset(state.went_left + middle, False, totals.end - middle)
    descend(data, state.nodes, node.right, state.rows + first, state.other_leaf + first, middle - first)
    descend(data, state.nodes, node.left, state.rows + middle, state.other_leaf + middle, totals.end - middle)
    for i in range(totals.first, totals.end):
        row = state.rows[i]
        s = data.weight[row] * (loss_at(data, state, state.leaf[i], row)
                                - loss_at(data, state, state.other_leaf[i], row))
        s = state.preference[i] = s if state.went_left[i] else -s
        totals.now += s * state.went_left[i]
        totals.all_left += s
        totals.ideal += min(s, 0.0)
        totals.size += fabs(s)
        totals.row_hash += (s != 0) * scramble(2 * <uint64_t>row + (s > 0))
    totals.tie = 1e-10 * totals.size
    return totals


cdef bint is_unsolved(const Data* data, const Pass* state, const Node* node, const Preferences* totals) noexcept nogil:
    """Whether a search could find what the last one here did not: rows have changed, or a pair's penalty."""
    cdef double phi = node_cost(node, state.bivariate_cost)
    cdef double extra = state.lambda_ * (phi - 1) + state.line_penalty * is_free_line(node)
    cdef bint could_simplify = phi > 1 and node.simpler_costs <= extra + totals.tie
    cdef bint could_gain = totals.tie > 0 and (totals.now > totals.ideal + totals.tie or node.feature2 >= 0)
    cdef double drift = data.effort.drift, wrong = totals.now - totals.ideal
    cdef bint is_close = (fabs(totals.size - node.solved_totals[0]) < drift * totals.size
                          and fabs(wrong - node.solved_totals[1]) < drift * wrong)
    return could_gain and (could_simplify or not (is_close or totals.row_hash + data.effort.rows == node.solved_for))


cdef inline void remember(const Data* data, Node* node, const Preferences* totals, const Candidate* best,
                          const Candidate* one) noexcept nogil:
    """The hash includes the effort, so that a careful pass repeats what a rough one searched."""
    node.solved_for, node.simpler_costs = totals.row_hash + data.effort.rows, one.loss - best.loss
    node.solved_totals[0], node.solved_totals[1] = totals.size, best.loss - totals.ideal


cdef Batch* load_node(const Data* data, Work* work, const Pass* state, const Node* node,
                      const Preferences* totals) noexcept nogil:
    load_preferences(data, work, state.rows + totals.first, state.preference + totals.first, totals.end - totals.first)
    work.orientation = 1 if state.risk[node.right] >= state.risk[node.left] else -1
    return prepare_columns(data, work)


cdef inline Candidate penalised(const Pass* state, Split split, double loss, double standard_error) noexcept nogil:
    cdef Candidate candidate
    candidate.split, candidate.loss, candidate.standard_error = split, loss, standard_error
    candidate.cost = loss + state.lambda_ * node_cost(&split.node, state.bivariate_cost)
    candidate.cost += state.line_penalty * is_free_line(&split.node)
    return candidate


cdef inline Candidate present_split(const Pass* state, const Node* node, const Preferences* totals) noexcept nogil:
    cdef Split split = no_split()
    split.node = node[0]
    return penalised(state, split, totals.now, 0)


cdef Candidate no_feature(const Pass* state, const Node* node, const Preferences* totals) noexcept nogil:
    """All rows go one way, and the other subtree's whole penalty is saved. `flipped` sends them left."""
    cdef double left_only = totals.all_left - state.lambda_ * state.penalty[node.right]
    cdef double right_only = -state.lambda_ * state.penalty[node.left]
    cdef Candidate none = penalised(state, no_split(), min(left_only, right_only), 0)
    none.split.flipped = left_only <= right_only
    return none


cdef Candidate as_candidate(const Data* data, Work* work, Pass* state, int index, Split split, const Candidate* best,
                      const Preferences* totals) noexcept nogil:
    """A split that the search found. Most are plainly no better than `best`, and need no pass over the rows."""
    cdef Candidate searched = penalised(state, split, 0.5 * work.total[0] - split.gain, 0)
    if work.is_whole and data.softmax_unit == 0 and searched.cost > best.cost + 100 * totals.tie:
        return searched
    cdef Candidate found = on_all_rows(data, state, index, split)
    if split.node.kind == LEVELS or split.node.kind >= CUT_CASES:  # Its gain is net of chance, and its loss must be too.
        return penalised(state, split, max(found.loss, searched.loss), found.standard_error)
    return found


cdef Candidate on_all_rows(const Data* data, Pass* state, int index, Split split) noexcept nogil:
    """A split's loss; inf if it leaves too small a leaf."""
    cdef Py_ssize_t i
    cdef int leaf
    cdef bint left, moved
    cdef double loss = 0, squares = 0
    cdef double* size
    if split.node.kind == LEAF:
        return penalised(state, split, INFINITY, 0)
    memset(state.leaf_size + 2 * index, 0, 2 * (state.past[index] - index) * sizeof(double))
    for i in range(state.start[index], state.start[state.past[index]]):
        left = goes_left(&split.node, row_of(data, state.rows[i])) != split.flipped
        moved = left != state.went_left[i]
        loss += left * state.preference[i]
        squares += moved * state.preference[i] * state.preference[i]
        if data.min_samples_leaf > 1 or data.min_weight_leaf > 0 or state.stated:
            size = state.leaf_size + 2 * (state.other_leaf[i] if moved else state.leaf[i])
            size[0] += data.count[state.rows[i]]
            size[1] += data.weight[state.rows[i]]
    for leaf in range(index, state.past[index]):
        size = state.leaf_size + 2 * leaf
        if 0 < size[0] < data.min_samples_leaf or 0 < size[1] < (1 - 1e-9) * data.min_weight_leaf or (
            state.stated and state.nodes[leaf].kind == LEAF and size[1] == 0
        ):
            return penalised(state, split, INFINITY, 0)
    return penalised(state, split, loss, sqrt(squares))


cdef inline bint displaces(const Pass* state, const Candidate* rival, const Candidate* best,
                           const Preferences* totals) noexcept nogil:
    """A split on fewer features need only tie. Any other must gain by more than chance."""
    if rival.split.node.feature2 < 0 <= best.split.node.feature2:
        return rival.cost < best.cost + totals.tie
    return rival.cost + state.significance * rival.standard_error < best.cost - totals.tie


cdef void adopt(const Data* data, Pass* state, int index, const Candidate* chosen,
                const Preferences* totals) noexcept nogil:
    """Give a node its split, and move the rows that change sides."""
    cdef Node* node = &state.nodes[index]
    cdef Node adopted = chosen.split.node
    cdef bint flipped = chosen.split.flipped, passes
    cdef double phi = node_cost(&adopted, state.bivariate_cost)
    cdef Py_ssize_t i
    if adopted.left < 0:  # Only the present split has children yet, and it moves no row.
        for i in range(totals.first, totals.end):
            passes = adopted.kind != LEAF and goes_left(&adopted, row_of(data, state.rows[i]))
            if (passes != flipped) != state.went_left[i]:
                state.leaf[i] = state.other_leaf[i]
    if adopted.kind == LEAF:
        node.left = node.right = node.left if flipped else node.right  # Dropped when the tree is next compacted.
        state.penalty[index] = state.penalty[node.left]
        return
    state.penalty[index] = phi + state.penalty[node.left] + state.penalty[node.right]
    adopted.critical = critical_lambda(state, node, phi, chosen.loss, totals)
    adopted.left, adopted.right = node.right if flipped else node.left, node.left if flipped else node.right
    adopted.solved_for, adopted.solved_totals = node.solved_for, node.solved_totals
    adopted.simpler_costs = node.simpler_costs
    node[0] = adopted


cdef double critical_lambda(const Pass* state, const Node* node, double phi, double loss,
                            const Preferences* totals) noexcept nogil:
    """For the path: the lambda at which this node would lose a subtree or a feature."""
    cdef double folds = min((totals.all_left - loss) / (phi + state.penalty[node.right]),
                            -loss / (phi + state.penalty[node.left]))
    cdef double saved = node.simpler_costs - state.line_penalty * is_free_line(node)
    return min(folds, saved / (phi - 1)) if phi > 1 else folds
