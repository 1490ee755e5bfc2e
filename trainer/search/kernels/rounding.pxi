# Round numbers: the simplest split that a node's rows cannot tell from its own.

cdef struct Margin:
    double below, above, width  # The width is in standard deviations of the projection.

# The rows that one line parts, those on its left first.
cdef struct LineRows:
    double* x
    double* y
    double* cost  # What it adds to the loss if the row changes sides.
    double* real
    Py_ssize_t n_left, n, n_wrong
    double regret, xx, xy, yy

cdef struct Proposal:
    double w2, threshold, rise
    bint is_swapped  # The ratio is y / x.
    bint moves_rows

# One threshold being rounded. The line x + w2*y = middle runs through rows whose y is about `pivot`.
cdef struct Rounding:
    const Data* data
    Pass* state
    Split* split
    int index, case
    LineRows rows
    double w2, middle, pivot, y_variance, offset
    double band, reach  # How far the line may ever move, and how far without a gain.
    Proposal best


cdef Margin margin_at(const LineRows* rows, double w2) noexcept nogil:
    cdef Margin margin = Margin(-INFINITY, INFINITY, 0)
    cdef Py_ssize_t i
    for i in range(rows.n_left):
        margin.below = max(margin.below, rows.x[i] + w2 * rows.y[i])
    for i in range(rows.n_left, rows.n):
        margin.above = min(margin.above, rows.x[i] + w2 * rows.y[i])
    if margin.above - margin.below > 1e-11 * (fabs(rows.x[0]) + fabs(margin.above)):
        margin.width = (margin.above - margin.below) / sqrt(rows.xx + w2 * (2 * rows.xy + w2 * rows.yy))
    return margin


cdef double widen_margin(const LineRows* rows, double start, int digits, double* width) noexcept nogil:
    """From `start`, step through numbers of so many digits for as long as the margin widens."""
    cdef double best = to_digits(start, digits), step, w2, found
    cdef int sign, n_steps
    width[0] = margin_at(rows, best).width
    for sign in range(-1, 2, 2):
        for n_steps in range(20):
            step = pow(10.0, floor(log10(fabs(best) * (1 + 1e-9 * sign))) - digits + 1)
            w2 = to_digits(best + copysign(step, best) * sign, digits)
            found = margin_at(rows, w2).width
            if not found > width[0]:
                break
            best, width[0] = w2, found
    return best


cdef double widest(LineRows* rows, double w2) noexcept nogil:
    """Among the lines that part the rows alike, one with a short coefficient and a wide margin."""
    cdef double mean_x = 0, mean_y = 0, merit, width, tried
    cdef Py_ssize_t i
    cdef int digits
    for i in range(rows.n):
        mean_x, mean_y = mean_x + rows.x[i] / rows.n, mean_y + rows.y[i] / rows.n
    for i in range(rows.n):
        rows.xx += (rows.x[i] - mean_x) * (rows.x[i] - mean_x)
        rows.xy += (rows.x[i] - mean_x) * (rows.y[i] - mean_y)
        rows.yy += (rows.y[i] - mean_y) * (rows.y[i] - mean_y)
    merit = 0.2 * margin_at(rows, w2).width
    for digits in range(3, 0, -1):  # A digit fewer is worth a fifth of the margin.
        if digits == 3 and to_digits(w2, 2) == w2:
            continue
        tried = widen_margin(rows, w2, digits, &width)
        if width > merit:
            w2, merit = tried, width
        merit *= 0.8
    return w2


cdef LineRows gather_rows(const Data* data, Work* work, const Pass* state, int index, int case) noexcept nogil:
    """A line's rows or, where `case` is not -1, those of one case."""
    cdef const Node* node = &state.nodes[index]
    cdef Py_ssize_t i, n = 0
    cdef const double* x
    clear_rows(work, SIGNED, state.start[state.past[index]] - state.start[index])
    cdef LineRows rows = LineRows(work.weight.data(), work.signal.data(), work.chance.data(), work.count.data(),
                             0, 0, 0, 0, 0, 0, 0)
    for i in range(state.start[index], state.start[state.past[index]]):
        x = row_of(data, state.rows[i])
        if misses_value(node, x) or (case >= 0 and case_of(node, x[node.feature1]) != case):
            continue
        rows.x[n] = x[node.feature1 if case < 0 else node.feature2]
        rows.y[n] = x[node.feature2] if case < 0 <= node.feature2 else 0
        rows.cost[n] = -state.preference[i] if state.went_left[i] else state.preference[i]
        rows.real[n] = data.count[state.rows[i]]
        rows.regret -= min(rows.cost[n], 0.0)
        rows.n_wrong += rows.cost[n] < 0
        rows.n_left += state.went_left[i]
        n += 1
    rows.n = n
    return rows


cdef void measure_band(Rounding* r, Work* work, Margin margin) noexcept nogil:
    """Rows place a boundary only to about n^(-1/3), so its band holds that share of them."""
    cdef const LineRows* rows = &r.rows
    cdef Py_ssize_t i, n_near = min(<Py_ssize_t>(tuned.ROUNDING_BAND * cbrt(rows.n) ** 2), rows.n - 1), n = 0
    cdef double* distance = work.projection.data()
    cdef double width = margin.above - margin.below, shift
    r.middle, r.pivot, r.y_variance = margin.below + NEAR_MIDDLE * width, 0, 0
    for i in range(rows.n):
        distance[i] = fabs(rows.x[i] + r.w2 * rows.y[i] - r.middle)
    nth_element(distance, distance + n_near, distance + rows.n)
    r.band = distance[n_near]
    for i in range(rows.n if r.w2 else 0):
        if fabs(rows.x[i] + r.w2 * rows.y[i] - r.middle) <= r.band:
            n, shift = n + 1, rows.y[i] - r.pivot
            r.pivot += shift / n
            r.y_variance += shift * (rows.y[i] - r.pivot)
    r.y_variance /= max(n, 1)
    # Where no row is on the wrong side, the margin is what places the line.
    r.reach = 0.3 * width + (r.band - 0.5 * width) * min(0.15 + 2.0 * rows.n_wrong / (n_near + 1), 1.0)
    r.offset = 1e-13 * (fabs(r.middle) + fabs(r.w2 * r.pivot)) if r.w2 else 0


cdef inline double displacement(const Rounding* r, double w2, double threshold) noexcept nogil:
    return hypot(threshold - r.middle - (w2 - r.w2) * r.pivot, (w2 - r.w2) * sqrt(r.y_variance))


cdef void consider(Rounding* r, Proposal proposal, double leniency, bint is_near, bint is_last) noexcept nogil:
    """Keep a proposal if it gains, or is near and costs no more than chance. The last need only keep real rows."""
    cdef const LineRows* rows = &r.rows
    cdef double a = proposal.w2 if proposal.is_swapped else 1, b = 1 if proposal.is_swapped else proposal.w2
    cdef double bound = proposal.threshold - r.offset * (fabs(proposal.w2) if proposal.is_swapped else 1)
    cdef double moved, squares = 0, real = 0, allowed
    cdef Py_ssize_t i
    for i in range(rows.n):
        moved = ((a * rows.x[i] + b * rows.y[i] < bound) != proposal.is_swapped) != (i < rows.n_left)
        proposal.moves_rows |= moved > 0
        proposal.rise += moved * rows.cost[i]
        squares += moved * rows.cost[i] * rows.cost[i]
        real += moved * rows.real[i]
    if real and r.state.slack < 0:
        return
    allowed = leniency * max(min(tuned.ROUNDING_ERRORS * sqrt(squares), tuned.ROUNDING_REGRET * rows.regret),
                             r.state.slack)
    if proposal.threshold == 0 and r.w2 and r.middle:
        allowed = max(allowed, r.state.ratio_slack * leniency / tuned.RATIO_LENIENCY)
    if proposal.rise < r.best.rise and (
        proposal.rise < 0 or (is_near and proposal.rise <= allowed) or (is_last and not real)
    ):
        r.best = proposal


cdef bint accept(Rounding* r) noexcept nogil:
    """Take the best proposal so far, unless it makes a leaf too small or changes the order of the cases."""
    cdef Proposal proposal = r.best
    cdef Split split = r.split[0]
    cdef Node* node = &split.node
    cdef int other
    if proposal.rise == INFINITY:
        return False
    r.best.rise = INFINITY
    if r.case >= 0:
        for other in range(2 + (node.cases[1] != 0)):
            if other != r.case and not (
                node.cuts[r.case] < node.cuts[other] and proposal.threshold < node.cuts[other]
                or node.cuts[r.case] > node.cuts[other] and proposal.threshold > node.cuts[other]
            ):
                return False
        node.cuts[r.case] = proposal.threshold
    else:
        node.w2 = proposal.w2
        node.threshold = proposal.threshold - r.offset * (fabs(proposal.w2) if proposal.is_swapped else 1)
        if proposal.is_swapped:
            node.feature1, node.feature2 = node.feature2, node.feature1
            node.stand_in[0], node.stand_in[1] = node.stand_in[1], node.stand_in[0]
            node.has_stand_in[0], node.has_stand_in[1] = node.has_stand_in[1], node.has_stand_in[0]
            split.flipped, node.missing_left = True, not node.missing_left
    # A leaf may be too small already, if the tree came from other weights. Moving no row makes it no worse.
    if proposal.moves_rows and on_all_rows(r.data, r.state, r.index, split).loss == INFINITY:
        return False
    r.split[0], r.state.stated[r.index] = split, proposal.threshold
    return True


cdef inline int last_place(double value, int digits) noexcept nogil:
    return <int>floor(log10(max(fabs(value), 1e-290))) - digits + 1


cdef double round_at(double value, int place, int up) noexcept nogil:
    """The double nearest to the multiple of 10^place that lies below `value`, or to the next."""
    cdef char text[48]
    cdef double units = floor(value / pow(10.0, place)) + up
    if abs(place) <= 22:  # These powers of ten are exact.
        return units * pow(10.0, place) if place >= 0 else units / pow(10.0, -place)
    snprintf(text, sizeof(text), "%.0fe%d", units, place)
    return strtod(text, NULL)


cdef void propose_thresholds(Rounding* r, double w2, int digits, double step) noexcept nogil:
    """On a grid of `step`, `x < 3` is a cut half a step lower, and no finer threshold is needed."""
    cdef double centre = r.middle + (w2 - r.w2) * r.pivot + 0.5 * step, threshold, moved
    cdef int finest = <int>rint(log10(step)) if step else -400, place = max(last_place(centre, digits), finest), up
    for up in range(2):
        threshold = round_at(centre, place, up) if digits else 0
        moved = displacement(r, w2, threshold - 0.5 * step)
        if moved <= r.band + 0.5 * step and (digits or not up):
            consider(r, Proposal(w2, threshold, 0, False, False), 1 if digits > 1 else 0.25, moved <= r.reach + 0.5 * step,
                     digits and place == finest and not r.w2 and moved <= 0.5 * step)


cdef bint round_ratio(Rounding* r, bint is_required) noexcept nogil:
    """A ratio is worth a larger move. Its denominator is the feature that is always positive."""
    cdef int first = r.split.node.feature1, second = r.split.node.feature2, digits, up
    cdef double ratio = r.middle / r.pivot - r.w2 if r.middle else -r.w2, short
    if not (is_required or (r.w2 < 0 < ratio < INFINITY)):
        return False
    cdef bint swap = not is_required and r.data.lowest[first] > 0 and (r.data.lowest[second] <= 0 or 10 < ratio < 100)
    for digits in range(1, 4 if r.middle else 16):
        for up in range(2):
            short = round_at(1 / ratio if swap else ratio, last_place(1 / ratio if swap else ratio, digits), up)
            if displacement(r, -1 / short if swap else -short, 0) <= tuned.RATIO_BANDS * r.band:
                consider(r, Proposal(-short, 0, 0, swap, False),
                         tuned.RATIO_LENIENCY if digits == 2 else 0.5, True, False)
        if accept(r):
            return True
    return False


cdef bint round_pair(Rounding* r, int fewest, int most) noexcept nogil:
    """Thresholds of so many digits, with a weight of 1, then of one digit, of two, and as it is."""
    cdef const Node* node = &r.split.node
    cdef int weight_digits, digits, up, place
    cdef double w2, step
    for weight_digits in range(4):
        place = last_place(r.w2, weight_digits) if weight_digits else 0
        step = min(r.state.step[node.feature1], r.state.step[node.feature2] * pow(10.0, place)) * (weight_digits < 3)
        for digits in range(fewest, most + 1):
            for up in range(2 if 0 < weight_digits < 3 else 1):
                w2 = (copysign(1, r.w2) if weight_digits == 0 else r.w2 if weight_digits == 3
                      else round_at(r.w2, place, up))
                if displacement(r, w2, r.middle + (w2 - r.w2) * r.pivot) <= r.band:
                    propose_thresholds(r, w2, digits, step)
            if accept(r):
                return True
    return False


cdef bint is_required_ratio(const Data* data, const Node* node) noexcept nogil:
    cdef int i
    for i in range(data.n_ratios):
        if node.kind == LINE and data.ratios[2 * i] == node.feature1 and data.ratios[2 * i + 1] == node.feature2:
            return True
    return False


cdef void round_threshold(Rounding* r, Work* work) noexcept nogil:
    cdef Node* node = &r.split.node
    cdef bint is_required = is_required_ratio(r.data, node)
    cdef bint is_ratio = is_required or (node.w2 < 0 and node.threshold == 0)
    cdef int digits
    r.rows, r.w2 = gather_rows(r.data, work, r.state, r.index, r.case), node.w2
    if not 0 < r.rows.n_left < r.rows.n:
        return
    if r.w2 and not is_ratio:
        r.w2 = widest(&r.rows, r.w2)
    cdef Margin margin = margin_at(&r.rows, r.w2)
    if not (isfinite(margin.above - margin.below) and margin.below < margin.above):
        return
    measure_band(r, work, margin)
    if is_ratio:
        r.middle = 0
        round_ratio(r, is_required)
    elif r.w2:
        round_ratio(r, False) or round_pair(r, 0, 3) or round_pair(r, 4, 15)
    else:
        for digits in range(16):
            propose_thresholds(r, 0, digits, r.state.step[node.feature1 if r.case < 0 else node.feature2])
            if accept(r):
                return


cdef void round_node(const Data* data, Work* work, Pass* state, int index) noexcept nogil:
    cdef const Node* node = &state.nodes[index]
    if node.kind != LINE and (node.kind != CUT_CASES or data.types[node.feature2] != NUMERIC):
        return
    cdef Preferences totals = find_preferences(data, state, index)
    cdef Candidate chosen = present_split(state, node, &totals)
    cdef Rounding r
    cdef int case
    if data.stop[0]:
        return
    r.data, r.state, r.split, r.index, r.best.rise = data, state, &chosen.split, index, INFINITY
    for case in range(-1 if node.kind == LINE else 0, 0 if node.kind == LINE else 2 + (node.cases[1] != 0)):
        r.case = case
        round_threshold(&r, work)
    chosen.split.node.left = -1
    adopt(data, state, index, &chosen, &totals)
