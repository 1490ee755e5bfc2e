# Exact searches in double precision: the best threshold along one direction.

# A little off the middle, so that no row on a decimal grid lies on a threshold before it is rounded.
cdef double NEAR_MIDDLE = 0.50013717


cdef inline float direction_of(const Data* data, const Work* work, int feature1, double w1, int feature2,
                               double w2) noexcept nogil:
    """Which way the risk must go along w1*x + w2*y: 1, -1, 0 for either, or NaN for no way."""
    cdef double first = w1 * data.directions[feature1]
    cdef double second = w2 * data.directions[feature2] if feature2 >= 0 else 0
    if first * second < 0:
        return NAN
    return work.orientation * ((first + second > 0) - (first + second < 0))


cdef Split sweep(const Data* data, Work* work, float direction, double size, double low, double high) noexcept nogil:
    """The best threshold on work.projection. Only the rows from `low` to `high` are sorted and tried.

    `size` is that of the terms, where a projection is rounded.
    """
    cdef Split best = no_split()
    cdef int i, k, missing_left, n_inside = 0, width = work.n_sums + 1
    cdef int n_below = 0, n_missing = 0, n_left, n_present
    cdef double value, before, after, gain, lean, under = -INFINITY, over = INFINITY
    cdef double is_below, weight = 0, signal = 0, count = 0
    cdef bint has_classes = work.criterion == GINI or work.criterion == ENTROPY
    work.below.assign(width, 0.0)
    work.missing.assign(width, 0.0)
    if <int>work.keyed.size() <= work.n_rows:
        work.keyed.resize(work.n_rows + 1)
    for i in range(work.n_rows):
        value = work.projection[i]
        if value != value:
            add_row(work, work.missing.data(), i)
            n_missing += 1
            continue
        # `add_row` for the rows below, without a branch, and in registers where it can be.
        is_below = <int>(value < low)
        if has_classes:
            work.below[work.label[i]] += is_below * work.weight[i]
        weight += is_below * work.weight[i]
        signal += is_below * work.signal[i]
        count += is_below * work.count[i]
        n_below += value < low
        # Few rows take these branches.
        if (value < low) & (value > under):
            under = value
        if (value > high) & (value < over):
            over = value
        if (value >= low) & (value <= high):
            work.keyed[n_inside] = Keyed(value, i)
            n_inside += 1
    if not has_classes:
        work.below[0], work.below[1] = weight, signal
    work.below[work.n_sums] = count
    sort(work.keyed.begin(), work.keyed.begin() + n_inside)
    n_present = work.n_rows - n_missing
    for missing_left in range(1 + (n_missing > 0)):
        for k in range(width):
            work.left[k] = work.below[k] + missing_left * work.missing[k]
        before = under
        for i in range(n_inside + 1):
            after = work.keyed[i].first if i < n_inside else over
            value = before + NEAR_MIDDLE * (after - before)
            # Equal sums can differ by a rounding error, which leaves no room for a threshold.
            if before < value <= after < INFINITY and (size == 0 or after - before > 1e-12 * (size + fabs(value))):
                gain = gain_of(data, work, work.left.data())
                if gain > best.gain:
                    lean = lean_of(work, work.left.data())
                    if direction * lean <= 0:
                        n_left, work.at_edge = n_below + i, i == 0 or i == n_inside
                        best.gain, best.flipped, best.node.threshold = gain, lean > 0, value
                        best.node.missing_left = missing_left if n_missing else 2 * n_left >= n_present
            if i < n_inside:
                add_row(work, work.left.data(), work.keyed[i].second)
            before = after
    if best.gain > -INFINITY:
        best.node.kind = LINE
    return best


cdef Split sweep_about(const Data* data, Work* work, float direction, double size, double low,
                       double high) noexcept nogil:
    """Sweep a window that a histogram chose, and widen it while the best cut may lie outside."""
    cdef Split best = sweep(data, work, direction, size, low, high)
    cdef double width = high - low, before = -INFINITY
    if best.node.kind == LEAF and (low > -INFINITY or high < INFINITY):  # Histograms know no row counts.
        return sweep(data, work, direction, size, -INFINITY, INFINITY)
    while best.gain > before + work.noise and work.at_edge:
        before, low, high = best.gain, min(low, best.node.threshold - width), max(high, best.node.threshold + width)
        best = sweep(data, work, direction, size, low, high)
    return best


cdef Split sweep_along(const Data* data, Work* work, const Column* x, int feature2, double w2, double low,
                       double high) noexcept nogil:
    """The best threshold on x + w2*y, or on x alone."""
    cdef int i, feature1 = x.feature, other = feature1 if feature2 < 0 else feature2
    cdef const double* row
    for i in range(work.n_rows):
        row = row_of(data, work.row[i])
        work.projection[i] = row[feature1] + w2 * row[other]
    cdef Split best = sweep_about(data, work, direction_of(data, work, feature1, 1, feature2, w2),
                                  fabs(x.centre) + x.scale if feature2 >= 0 else 0, low, high)
    if best.node.kind != LEAF:
        best.node.feature1, best.node.feature2, best.node.w2 = feature1, feature2, w2
    return best


cdef int sum_sides(const Data* data, Work* work, const Node* node) noexcept nogil:
    """work.below gets three sets of sums: of the rows that go left, go right, and miss a value. Counts the last."""
    cdef int i, side, n_missing = 0
    cdef const double* x
    work.below.assign(3 * (work.n_sums + 1), 0.0)
    for i in range(work.n_rows):
        x = row_of(data, work.row[i])
        side = 2 if node.kind != MISSING and misses_value(node, x) else 1 - goes_left(node, x)
        add_row(work, work.below.data() + side * (work.n_sums + 1), i)
        n_missing += side == 2
    return n_missing


cdef Split evaluated(const Data* data, Work* work, const Node* node, float direction) noexcept nogil:
    """A whole split's gain, with missing values on their better side, or where there are none on the larger."""
    cdef Split best = no_split()
    cdef int k, missing_left, width = work.n_sums + 1, n_missing = sum_sides(data, work, node)
    cdef double gain, lean
    for missing_left in range(1 + (n_missing > 0)):
        for k in range(width):
            work.left[k] = work.below[k] + missing_left * work.below[2 * width + k]
        gain = gain_of(data, work, work.left.data())
        lean = lean_of(work, work.left.data())
        if gain > best.gain and direction * lean <= 0:
            best.node, best.gain, best.flipped = node[0], gain, lean > 0
            best.node.missing_left = missing_left if n_missing else work.below[width - 1] >= work.below[2 * width - 1]
    return best


cdef Split best_ratio(const Data* data, Work* work, int above, int below, double low, double high) noexcept nogil:
    """The best line through zero, above - r*below < 0, starting with r from `low` to `high`.

    A row whose `below` is not positive has no say in r.
    """
    cdef int i
    cdef const double* x
    for i in range(work.n_rows):
        x = row_of(data, work.row[i])
        work.projection[i] = x[above] / x[below] if not x[below] <= 0 else (x[above] + 1e-300) * INFINITY
    cdef Split found = sweep_about(data, work, direction_of(data, work, above, 1, below, -1), 1e-300, low, high)
    if found.node.kind == LEAF or found.node.threshold == 0:
        return no_split()
    found.node.feature1, found.node.feature2, found.node.w2, found.node.threshold = above, below, -found.node.threshold, 0
    return evaluated(data, work, &found.node, direction_of(data, work, above, 1, below, found.node.w2))


cdef Split ratio_near(const Data* data, Work* work, const Node* line) noexcept nogil:
    """The best ratio of a line's two features, if one of them is always positive and neither is negative."""
    cdef int above = line.feature1, below = line.feature2
    cdef double typical = 0, ratio
    cdef size_t i
    if line.w2 >= 0 or min(data.lowest[above], data.lowest[below]) < 0 or data.lowest[above] + data.lowest[below] == 0:
        return no_split()
    for i in range(work.columns.size()):
        if work.columns[i].feature == below:
            typical = work.columns[i].centre + work.columns[i].scale * work.columns[i].spread.mean
    ratio = line.threshold / typical - line.w2
    if not 0 < ratio < INFINITY:
        return no_split()
    if data.lowest[below] == 0:
        above, below, ratio = below, above, 1 / ratio
    return best_ratio(data, work, above, below, 0.9 * ratio, 1.1 * ratio)


cdef double to_digits(double value, int digits) noexcept nogil:
    """The double nearest to `value` rounded to so many significant digits."""
    cdef int places = digits - 1 - <int>floor(log10(fabs(value)))
    if abs(places) > 22:  # Larger powers of ten are not exact.
        return value
    cdef double power = pow(10.0, abs(places))
    return rint(value * power) / power if places >= 0 else rint(value / power) * power


cdef double shortest_within(double value, double tolerance) noexcept nogil:
    cdef int digits
    cdef double brief = value
    for digits in range(1, 10):
        brief = to_digits(value, digits)
        if fabs(brief - value) <= tolerance:
            break
    return brief


cdef Split try_all_lines(const Data* data, Work* work) noexcept nogil:
    """The paper's search: every pair, at H even orientations of the standardised features."""
    cdef Split best = no_split()
    cdef const Column* x
    cdef const Column* y
    cdef size_t first, second
    cdef int turn
    cdef double w2
    for first in range(work.columns.size()):
        for second in range(first + 1, work.columns.size()):
            x, y = &work.columns[first], &work.columns[second]
            if not data.pairable[x.feature * data.n_features + y.feature]:
                continue
            for turn in range(1, data.n_orientations):
                if 2 * turn == data.n_orientations or data.stop[0]:  # The axes are one-feature splits.
                    continue
                w2 = tan(M_PI * turn / data.n_orientations) * (x.scale * x.spread.deviation) / (
                    y.scale * y.spread.deviation)
                if isfinite(w2) and w2 != 0:
                    keep_better(&best, sweep_along(data, work, x, y.feature, to_digits(w2, 3), -INFINITY, INFINITY))
    return best
