# Loops over a tree's nodes. Each takes them in preorder, except `preorder`, which makes it.

def preorder(const Node[::1] nodes, const uint8_t[::1] stops):
    """Renumber the nodes that can be reached, making leaves of `stops` and skipping one-way nodes.

    Returns the old number of each, and its new children, depth and the first node past its subtree.
    """
    result = np.full((5, nodes.shape[0]), -1, np.int32)
    cdef int32_t[:, ::1] out = result
    cdef vector[pair[int, int]] pending
    cdef int n = 0, old, parent, index
    pending.push_back(pair[int, int](0, -1))
    while not pending.empty():
        old, parent = pending.back().first, pending.back().second
        pending.pop_back()
        while nodes[old].kind != LEAF and not stops[old] and nodes[old].left == nodes[old].right:
            old = nodes[old].left
        out[0, n], out[3, n] = old, 0 if parent < 0 else out[3, parent] + 1
        if parent >= 0:
            out[1 if n == parent + 1 else 2, parent] = n
        if nodes[old].kind != LEAF and not stops[old]:
            pending.push_back(pair[int, int](nodes[old].right, n))
            pending.push_back(pair[int, int](nodes[old].left, n))
        n += 1
    for index in range(n - 1, -1, -1):
        out[4, index] = index + 1 if out[2, index] < 0 else out[4, out[2, index]]
    return result[:, :n]


def best_subtree(const Node[::1] nodes, const double[::1] own_loss, double lambda_, double bivariate_cost,
                 double line_penalty, int max_leaves):
    """Where to stop, for the least loss and penalties within `max_leaves`. Ties go to the smaller tree."""
    result = np.zeros(nodes.shape[0], np.uint8)
    cdef uint8_t[::1] stops = result
    cdef int n = nodes.shape[0], node, left, right, size, i, j
    cdef vector[double] least = vector[double](n), penalty = vector[double](n)
    cdef vector[int] leaves = vector[int](n, 1)
    cdef double tie = 1e-12 * own_loss[0], total
    for node in range(n - 1, -1, -1):
        least[node], left, right = own_loss[node], nodes[node].left, nodes[node].right
        stops[node] = True
        if nodes[node].kind != LEAF:
            penalty[node] = lambda_ * node_cost(&nodes[node], bivariate_cost) + line_penalty * is_free_line(&nodes[node])
            total = least[left] + least[right] + penalty[node]
            if total < least[node] - tie:
                least[node], leaves[node], stops[node] = total, leaves[left] + leaves[right], False
    if leaves[0] <= max_leaves:
        return result

    # by_size[node][k]: the least objective with at most k + 1 leaves, and how many of them go left.
    cdef vector[vector[Keyed]] by_size = vector[vector[Keyed]](n)
    for node in range(n - 1, -1, -1):
        by_size[node].assign(min(leaves[node], max_leaves), Keyed(own_loss[node], 0))
        if stops[node]:
            continue
        left, right = nodes[node].left, nodes[node].right
        for i in range(<int>by_size[left].size()):
            for j in range(min(<int>by_size[right].size(), <int>by_size[node].size() - i - 1)):
                total = by_size[left][i].first + by_size[right][j].first + penalty[node]
                if total < by_size[node][i + j + 1].first - tie:
                    by_size[node][i + j + 1] = Keyed(total, i + 1)
    leaves.assign(n, 1)
    leaves[0] = max_leaves
    for node in range(n):
        size = leaves[node]
        for i in range(leaves[node] - 1, 0, -1):
            if by_size[node][i - 1].first <= by_size[node][size - 1].first + tie:
                size = i
        stops[node] = by_size[node][size - 1].second == 0
        if not stops[node]:
            leaves[nodes[node].left] = by_size[node][size - 1].second
            leaves[nodes[node].right] = size - by_size[node][size - 1].second
    return result
