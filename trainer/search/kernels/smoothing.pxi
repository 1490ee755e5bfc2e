# Each node's value, shrunk towards its parent's. Nodes are in preorder. tuning/losses.py has the constants.

from bitao.trainer.tuning import losses as smoothing_constants

cdef double HALF_DEVIANCE = smoothing_constants.HALF_DEVIANCE
cdef double HALF_T_SQUARED = smoothing_constants.HALF_T_SQUARED
cdef double CLEAR_DEVIANCE = smoothing_constants.CLEAR_DEVIANCE
cdef double LEAST_SHRINKAGE = smoothing_constants.LEAST_SHRINKAGE
cdef double MOST_RATE_ERRORS = smoothing_constants.MOST_RATE_ERRORS
cdef double ROOT_SHARE = smoothing_constants.ROOT_SHARE
cdef double CHI_SQUARED_95 = 3.84


cdef inline double variance_of(double total, double squares, double weight) noexcept:
    return max(squares / weight - (total / weight) * (total / weight), 0.0)


cdef double deviance_of(const double* counts, double weight, const double* shares, int n_classes) noexcept:
    cdef double deviance = 0
    cdef int k
    for k in range(n_classes):
        if counts[k] > 0:
            deviance += 2 * counts[k] * log(counts[k] / (weight * shares[k]))
    return deviance


def smooth(const int32_t[::1] left, const int32_t[::1] right, const double[:, ::1] sums,
           const double[::1] weight, double smoothing, const double[::1] squares):
    """Each node's means, shrunk towards its parent's as if by up to `smoothing` more rows.

    The shrinkage weakens as the evidence that the node differs grows: its deviance over a column for each
    class or, given a regression's sums of squares, its t squared. Clear evidence keeps a node's
    probabilities within the 95% interval of its own rows.
    """
    result = np.empty((sums.shape[0], sums.shape[1]))
    cdef double[:, ::1] values = result
    cdef int node, child, side, k, width = sums.shape[1]
    cdef double miss, variance, shrinkage, evidence, allowed
    for k in range(width):
        values[0, k] = sums[0, k] / weight[0]
    for node in range(left.shape[0]):
        for side in range(2 * (left[node] >= 0)):
            child = right[node] if side else left[node]
            if weight[child] == 0:
                values[child, :] = values[node, :]
                continue
            if squares is None:
                evidence = deviance_of(&sums[child, 0], weight[child], &values[node, 0], width)
                shrinkage = smoothing * max(1 / (1 + evidence / HALF_DEVIANCE), LEAST_SHRINKAGE)
                allowed = CHI_SQUARED_95 * max(CLEAR_DEVIANCE / max(evidence, 1.0), 1.0)
            else:
                miss = sums[child, 0] - weight[child] * values[node, 0]
                variance = (weight[child] * variance_of(sums[child, 0], squares[child], weight[child])
                            + variance_of(sums[node, 0], squares[node], weight[node])) / (weight[child] + 1)
                evidence = miss * miss / (weight[child] * variance + 1e-300) / HALF_T_SQUARED
                shrinkage = smoothing / (1 + evidence * evidence)  # A leaf that plainly differs keeps its mean.
            while True:
                for k in range(width):
                    values[child, k] = (sums[child, k] + shrinkage * values[node, k]) / (weight[child] + shrinkage)
                # The deviance that smoothing leaves is at most twice its shrinkage.
                if squares is not None or 2 * shrinkage <= allowed or not (
                    deviance_of(&sums[child, 0], weight[child], &values[child, 0], width) > allowed
                ):
                    break
                shrinkage *= 0.9
    return result


def shrink_classes(const int32_t[::1] left, const int32_t[::1] right, const double[:, ::1] sums,
                   const double[::1] weight, double strength):
    """Each node's probabilities, shrunk towards its parent's as if by `strength` * n^(1/4) rows, for its own n.

    The search makes a leaf's own rows look purer than new ones will be, and a larger leaf has more boundary
    to fit. A share of the prior is the root's, so that a class which a whole branch lacks stays possible.
    """
    result = np.empty((sums.shape[0], sums.shape[1]))
    cdef double[:, ::1] values = result
    cdef int node, child, side, k
    cdef double rows, prior
    for k in range(sums.shape[1]):
        values[0, k] = sums[0, k] / weight[0]
    for node in range(left.shape[0]):
        for side in range(2 * (left[node] >= 0)):
            child = right[node] if side else left[node]
            rows = strength * sqrt(sqrt(max(weight[child], 1.0)))
            for k in range(sums.shape[1]):
                prior = (1 - ROOT_SHARE) * values[node, k] + ROOT_SHARE * values[0, k]
                values[child, k] = (sums[child, k] + rows * prior) / (weight[child] + rows)
    return result


def smooth_rates(const int32_t[::1] left, const int32_t[::1] right, const double[::1] sums,
                 const double[::1] weight, double smoothing, const double[::1] squares):
    """Each node's mean of a target from 0, shrunk towards its parent's as if by up to `smoothing` more events.

    An event is as many rows as give a mean whose standard error is its own size. Two children are then scaled
    to predict their parent's total, so that the leaves of any subtree predict the total that was observed.
    """
    result = np.empty(sums.shape[0])
    cdef double[::1] values = result
    cdef int node, child, side
    cdef double mean, variance, miss, shrinkage, predicted, own, error
    values[0] = sums[0] / weight[0]
    for node in range(left.shape[0]):
        if left[node] < 0:
            continue
        mean, predicted = values[node], 0
        if weight[node] == 0 or mean == 0:
            values[left[node]] = values[right[node]] = mean
            continue
        miss = sums[node] / weight[node] / mean - 1
        variance = variance_of(sums[node], squares[node], weight[node]) / (mean * mean) + miss * miss + 1e-12
        for side in range(2):
            child = right[node] if side else left[node]
            values[child] = mean
            if weight[child] > 0:
                # On the scale of the root, so that a few large amounts are less evidence than their square.
                miss = 2 * (sqrt(sums[child] / weight[child] / mean) - 1)
                shrinkage = smoothing * variance * max(
                    1 / (1 + weight[child] * miss * miss / variance / HALF_DEVIANCE), LEAST_SHRINKAGE
                )
                values[child] = (sums[child] + shrinkage * mean) / (weight[child] + shrinkage)
                if sums[child] > 0:  # Or a trace of a parent many times higher would swamp a child's own rows.
                    own = sums[child] / weight[child]
                    error = sqrt(squares[child] / sums[child] / sums[child])
                    values[child] = min(values[child], own * exp(MOST_RATE_ERRORS * error))
                predicted += weight[child] * values[child]
        for side in range(2):
            child = right[node] if side else left[node]
            if weight[child] > 0:
                values[child] *= weight[node] * mean / predicted
    return result
