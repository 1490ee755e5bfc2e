# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# distutils: language=c++
"""The loops over rows. Each node or block of rows fills its own slot, so thread timing changes nothing."""

from cython.parallel cimport prange, threadid
from libc.math cimport (
    INFINITY, M_PI, NAN, cbrt, copysign, exp, fabs, floor, hypot, isfinite, isnan, log, log10, pow, rint, sqrt, tan,
    tanh,
)
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport abs, strtod
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport nth_element, partial_sort, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

from bitao.trainer.tuning import search as tuning

include "kernels/types.pxi"
include "kernels/criterion.pxi"
include "kernels/sweep.pxi"
include "kernels/stand_ins.pxi"
include "kernels/missing.pxi"
include "kernels/levels.pxi"
include "kernels/columns.pxi"
include "kernels/pairs.pxi"
include "kernels/crosstabs.pxi"
include "kernels/cases.pxi"
include "kernels/nodes.pxi"
include "kernels/tao.pxi"
include "kernels/rounding.pxi"
include "kernels/shape.pxi"
include "kernels/boosting.pxi"
include "kernels/forest.pxi"
include "kernels/smoothing.pxi"

cdef enum:
    BLOCK = 4096


cdef class Scratch:
    """Memory for each thread's search. The kernels that share it must take turns."""

    cdef vector[Work] work

    def __init__(self, int n_threads):
        self.work.resize(n_threads)


cdef class Kernels:
    """The row loops over one set of rows."""

    cdef Data data
    cdef readonly Scratch scratch
    cdef const int32_t* n_sharing
    cdef const double[::1] saturated
    cdef object arrays

    def __init__(self, const double[:, ::1] X, const double[::1] y, const double[::1] weight,
                 const int32_t[::1] count, *, const double[::1] saturated, const int8_t[::1] types,
                 const uint8_t[::1] has_missing, const int8_t[::1] directions, const double[::1] halfway,
                 const double[::1] lowest, double line_penalty,
                 const uint8_t[:, ::1] pairable, const uint8_t[:, ::1] casable, const int32_t[::1] ratios,
                 int n_classes, bint is_soft, str loss, double power, str criterion, double softmax_unit,
                 int min_samples_leaf, double min_weight_leaf, bint exhaustive, int n_orientations,
                 bint bivariate, double pair_margin, dict effort, Scratch scratch not None, const uint8_t[::1] stop,
                 const int32_t[::1] n_sharing):
        self.arrays = (X, y, weight, count, types, has_missing, directions, halfway, pairable, casable, ratios, stop,
                       n_sharing, lowest)
        self.saturated, self.scratch, self.n_sharing = saturated, scratch, &n_sharing[0]
        cdef Data* data = &self.data
        data.X, data.y, data.weight, data.count, data.n_features = &X[0, 0], &y[0], &weight[0], &count[0], X.shape[1]
        data.types, data.has_missing = &types[0], &has_missing[0]
        data.directions, data.halfway, data.lowest = &directions[0], &halfway[0], &lowest[0]
        data.pairable, data.ratios, data.n_ratios = &pairable[0, 0], &ratios[0], ratios.shape[0] // 2
        if casable is not None:
            data.casable = &casable[0, 0]
        data.n_classes, data.is_soft, data.power, data.softmax_unit = n_classes, is_soft, power, softmax_unit
        data.loss = ("zero_one", "log", "squared", "absolute", "linear").index(loss)
        data.criterion = GINI if criterion == "gini" else ENTROPY
        data.min_samples_leaf, data.min_weight_leaf = min_samples_leaf, min_weight_leaf
        data.exhaustive, data.n_orientations = exhaustive, n_orientations
        data.bivariate, data.pair_margin, data.line_penalty = bivariate, pair_margin, line_penalty
        data.effort, data.stop = effort, &stop[0]

    cdef int threads(self) noexcept nogil:
        """This work's share of the threads, which grows as the works beside it end."""
        return max(<int>self.scratch.work.size() // max(self.n_sharing[0], 1), 1)

    cdef Work* own_work(self) noexcept nogil:
        return &self.scratch.work[threadid()]

    cdef check_stop(self):
        if self.data.stop[0]:
            raise InterruptedError("The fit was stopped.")

    def reach(self, const Node[::1] nodes, const int32_t[::1] rows):
        """The leaf node that each row reaches."""
        result = np.zeros(rows.shape[0], np.int32)
        cdef int32_t[::1] at = result
        cdef Py_ssize_t block, n = rows.shape[0], n_blocks = (n + BLOCK - 1) // BLOCK
        for block in prange(n_blocks, nogil=True, schedule="static", num_threads=self.threads(),
                            use_threads_if=n_blocks > 1):
            descend(&self.data, &nodes[0], 0, &rows[block * BLOCK], &at[block * BLOCK],
                    min(<Py_ssize_t>BLOCK, n - block * BLOCK))
        self.check_stop()
        return result

    def node_sums(self, const Node[::1] nodes, const int32_t[::1] rows, const int32_t[::1] leaf):
        """For each node: its weight, then its class weights or its sums of y, y squared and `saturated`."""
        cdef const Data* data = &self.data
        cdef bint has_saturated = self.saturated is not None
        result = np.zeros((nodes.shape[0], 1 + (data.n_classes or 2 + has_saturated)))
        cdef double[:, ::1] sums = result
        cdef Py_ssize_t i, k
        cdef double weight, y
        with nogil:
            for i in range(rows.shape[0]):
                weight, y = data.weight[rows[i]], data.y[rows[i]]
                sums[leaf[i], 0] += weight
                if data.is_soft:
                    sums[leaf[i], 1] += weight * (1 - y)
                    sums[leaf[i], 2] += weight * y
                elif data.n_classes:
                    sums[leaf[i], 1 + <int>y] += weight
                else:
                    sums[leaf[i], 1] += weight * y
                    sums[leaf[i], 2] += weight * y * y
                    if has_saturated:
                        sums[leaf[i], 3] += weight * self.saturated[rows[i]]
            for i in range(nodes.shape[0] - 1, -1, -1):
                if nodes[i].kind != LEAF:
                    for k in range(sums.shape[1]):
                        sums[i, k] = sums[nodes[i].left, k] + sums[nodes[i].right, k]
        return result

    def medians(self, const Node[::1] nodes, const int32_t[::1] rows_by_y, const double[::1] node_weight):
        """Each node's weighted median, and its absolute loss about it."""
        result = np.zeros((3, nodes.shape[0]))
        cdef double[:, ::1] out = result
        cdef const Data* data = &self.data
        cdef Py_ssize_t i
        cdef int node, row, measuring
        with nogil:
            for measuring in range(2):
                for i in range(rows_by_y.shape[0]):
                    node, row = 0, rows_by_y[i]
                    while node >= 0 and not data.stop[0]:
                        if measuring:
                            out[1, node] += data.weight[row] * fabs(data.y[row] - out[0, node])
                        elif out[2, node] < 0.5 * node_weight[node]:
                            out[0, node] = data.y[row]
                            out[2, node] += data.weight[row]
                        if nodes[node].kind == LEAF:
                            break
                        node = nodes[node].left if goes_left(&nodes[node], row_of(data, row)) else nodes[node].right
        self.check_stop()
        return result[0], result[1]

    @staticmethod
    def group(const int32_t[::1] rows, const int32_t[::1] leaf, int n_nodes):
        """The rows and their leaves in leaf order, and where each node's rows start."""
        results = np.empty_like(rows), np.empty_like(leaf), np.zeros(n_nodes + 2, np.int64)
        cdef int32_t[::1] grouped = results[0], leaves = results[1]
        cdef int64_t[::1] start = results[2]
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                start[leaf[i] + 2] += 1
            for i in range(n_nodes + 1):
                start[i + 1] += start[i]
            for i in range(rows.shape[0]):
                grouped[start[leaf[i] + 1]], leaves[start[leaf[i] + 1]] = rows[i], leaf[i]
                start[leaf[i] + 1] += 1
        return results

    def split_leaves(self, int32_t[::1] rows, int32_t[::1] spare, const int64_t[::1] start,
                     const int64_t[::1] end, double least_loss, Node[::1] splits, double pair_penalty=0):
        """Find the greedy split of each span of rows, and partition it. Returns gains and left counts."""
        results = np.empty(start.shape[0]), np.zeros(start.shape[0], np.int64)
        cdef double[::1] gain = results[0]
        cdef int64_t[::1] n_left = results[1]
        cdef const int64_t[::1] largest_first = np.argsort(np.subtract(start, end))
        cdef Py_ssize_t turn, i
        cdef Split split
        for turn in prange(start.shape[0], nogil=True, schedule="dynamic", num_threads=self.threads(),
                           use_threads_if=start.shape[0] > 1):
            i = largest_first[turn]
            if not self.data.stop[0]:
                split = split_leaf(&self.data, self.own_work(), &rows[start[i]], end[i] - start[i], least_loss,
                                   pair_penalty)
                splits[i] = split.node
                gain[i] = split.gain
                if split.node.kind != LEAF:
                    n_left[i] = partition(&self.data, &splits[i], &rows[start[i]], &spare[start[i]], end[i] - start[i])
        self.check_stop()
        return results

    def optimise_level(self, const int64_t[::1] level, Node[::1] nodes, const int32_t[::1] past, shared):
        """At each decision node of one depth: solve TAO's problem, round, or review. They see disjoint rows."""
        cdef const int32_t[::1] rows = shared.rows
        cdef const int64_t[::1] start = shared.start
        cdef const double[:, ::1] loss_terms = shared.loss_terms
        cdef const double[::1] risk = shared.risk
        cdef double[::1] penalty = shared.penalty, preference = shared.preference, leaf_size = shared.leaf_size
        cdef int32_t[::1] leaf = shared.leaf, other_leaf = shared.other_leaf
        cdef uint8_t[::1] went_left = shared.went_left
        cdef double[::1] stated = shared.stated
        cdef const double[::1] step = shared.traits.step
        cdef Pass state = Pass(
            nodes=&nodes[0], rows=&rows[0], start=&start[0], past=&past[0], loss_terms=&loss_terms[0, 0], risk=&risk[0],
            penalty=&penalty[0], leaf_size=&leaf_size[0], leaf=&leaf[0], other_leaf=&other_leaf[0],
            went_left=&went_left[0], preference=&preference[0], lambda_=shared.lambda_,
            bivariate_cost=shared.bivariate_cost, line_penalty=self.data.line_penalty, significance=shared.significance,
            stated=NULL, step=&step[0], slack=shared.slack, ratio_slack=shared.ratio_slack,
        )
        if stated is not None:
            state.stated = &stated[0]
        cdef Py_ssize_t turn
        cdef bint reviews = shared.reviews
        # The largest first, so that no thread is left with one at the end.
        cdef vector[pair[int64_t, int]] turns
        for turn in range(level.shape[0]):
            turns.push_back(pair[int64_t, int](start[level[turn]] - start[past[level[turn]]], level[turn]))
        sort(turns.begin(), turns.end())
        for turn in prange(level.shape[0], nogil=True, schedule="dynamic", num_threads=self.threads(),
                           use_threads_if=level.shape[0] > 1):
            if state.stated:
                round_node(&self.data, self.own_work(), &state, turns[turn].second)
            elif reviews:
                review_node(&self.data, self.own_work(), &state, turns[turn].second)
            else:
                optimise_node(&self.data, self.own_work(), &state, turns[turn].second)
        self.check_stop()


def add_stand_ins(Node[::1] nodes, const int32_t[::1] rows, const int64_t[::1] start, const int64_t[::1] end, *,
                  const double[:, ::1] X, const double[::1] weight, const int8_t[::1] types,
                  const uint8_t[::1] has_missing, const double[::1] halfway):
    """Give each pair a stand-in for each feature that no row of its span of `rows` lacks."""
    cdef Data data
    cdef vector[Work] work = vector[Work](1)
    cdef Py_ssize_t i
    data.X, data.weight, data.n_features = &X[0, 0], &weight[0], X.shape[1]
    data.types, data.has_missing, data.halfway = &types[0], &has_missing[0], &halfway[0]
    with nogil:
        for i in range(nodes.shape[0]):
            if nodes[i].feature2 >= 0 and end[i] > start[i]:
                fit_unneeded_stand_ins(&data, &work[0], &nodes[i], &rows[start[i]], end[i] - start[i])
