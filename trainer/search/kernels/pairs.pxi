# The best split on two features: list promising pairs, screen them on grids, refine the best, sweep one.

cdef enum:
    N_SLOPES = 10

# Five slopes either side of each axis, which come to steps of about 15 degrees.
cdef float SLOPES_U[N_SLOPES]
cdef float SLOPES_V[N_SLOPES]
SLOPES_U[:] = [1, 1, 1, 0.58, 0.27, -0.27, -0.58, -1, -1, -1]
SLOPES_V[:] = [0.27, 0.58, 1, 1, 1, 1, 1, 1, 0.58, 0.27]


cdef inline Form combine(float p, Form u, float q, Form v, float offset) noexcept nogil:
    return Form(p * u.x + q * v.x, p * u.y + q * v.y, p * u.offset + q * v.offset + offset)


cdef inline float line_direction(const Data* data, Work* work, const Line* line, Form form) noexcept nogil:
    return direction_of(data, work, work.columns[line.first].feature, form.x,
                        work.columns[line.second].feature, form.y)


cdef inline bint scores_higher(const Line& one, const Line& other) noexcept nogil:
    if one.score != other.score:
        return one.score > other.score
    return one.first < other.first or (one.first == other.first and one.second < other.second)


cdef inline void keep_best_lines(Work* work, size_t count) noexcept nogil:
    count = min(count, work.lines.size())
    partial_sort(work.lines.begin(), work.lines.begin() + count, work.lines.end(), scores_higher)
    work.lines.resize(count)


cdef inline Form window(const Spread* spread) noexcept nogil:
    """Maps the bulk of a column onto -2 to 2."""
    cdef float low = max(spread.low, spread.mean - 2 * spread.deviation)
    cdef float high = min(spread.high, spread.mean + 2 * spread.deviation)
    cdef float factor = 4 / max(high - low, 0.5 * spread.deviation)
    return Form(factor, 0, -0.5 * (low + high) * factor)


cdef Line frame(Work* work, Batch* sample, int first, int second) noexcept nogil:
    """Coordinates for a pair. When it is correlated, v is the residual: even angles miss the thin direction."""
    cdef Line line
    cdef const Spread* x = &work.columns[first].spread
    cdef const Spread* y = &work.columns[second].spread
    cdef float xy, xx = work.covariance[first], yy = work.covariance[second]
    cdef float slope, left_over, factor
    cdef const float* centred = work.centred.data()
    dot_each(centred + first * sample.length, centred + second * sample.length, 1, sample.length, &xy)
    line.first, line.second, line.score = first, second, 0
    line.u, line.v = window(x), window(y)
    line.v.x, line.v.y = 0, line.v.x
    if xy * xy > 0.5 * xx * yy > 0:
        slope = xy / xx
        left_over = max(1 - slope * xy / yy, <float>1e-6)
        factor = 1 / (y.deviation * sqrt(left_over))
        line.v = Form(-slope * factor, factor, (slope * x.mean - y.mean) * factor)
    return line


cdef void project_targets(Work* work, Batch* sample) noexcept nogil:
    """work.explained[column, channel]: the correlation of each column with each channel, up to one factor."""
    cdef const Targets* targets = &sample.targets
    cdef int i, c, column, n_channels = targets.n_channels
    cdef float whole = 0, size
    cdef float* residual
    work.residuals.assign(n_channels * sample.length, 0.0)
    for c in range(n_channels):
        whole += targets.total[c]
    for c in range(n_channels):
        residual = work.residuals.data() + c * sample.length
        for i in range(targets.n_rows):
            if work.criterion == SIGNED:
                residual[i] = targets.value[i]
            elif work.criterion == SQUARED:
                residual[i] = c * targets.signal[i]
            else:
                residual[i] = targets.value[i] * ((targets.channel[i] == c) - targets.total[c] / whole)
    work.explained.resize(work.columns.size() * n_channels)
    for column in range(<int>work.columns.size()):
        residual = work.explained.data() + column * n_channels
        dot_each(work.centred.data() + column * sample.length, work.residuals.data(), n_channels,
                 sample.length, residual)
        size = sqrt(max(work.covariance[column], <float>1e-20))
        for c in range(n_channels):
            residual[c] /= size


cdef float explained_by_pair(Work* work, int n_channels, int first, int second, float product) noexcept nogil:
    """By least squares, given the dot product of the two columns."""
    cdef const float* x = work.explained.data() + first * n_channels
    cdef const float* y = work.explained.data() + second * n_channels
    cdef float linear = 0, extra = 0
    cdef float correlation = product / sqrt(max(work.covariance[first] * work.covariance[second], <float>1e-30))
    cdef int c
    for c in range(n_channels):
        linear += x[c] * x[c]
        extra += (y[c] - correlation * x[c]) * (y[c] - correlation * x[c])
    linear += extra / max(1 - correlation * correlation, <float>1e-5)
    return linear


cdef inline bint may_pair(const Data* data, const Work* work, int first, int second) noexcept nogil:
    return data.pairable[work.columns[first].feature * data.n_features + work.columns[second].feature]


cdef inline int count_bits(uint64_t bits) noexcept nogil:
    bits -= (bits >> 1) & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + ((bits >> 2) & 0x3333333333333333ULL)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef void add_correlated_pairs(const Data* data, Work* work, Batch* sample, const vector[uint8_t]& is_leader) noexcept nogil:
    """Two weak features can be strong together only if they move together, as their signs on 64 rows show."""
    cdef int n = work.columns.size(), n_rows = min(sample.targets.n_rows, 64), first, second, i, j
    cdef const float* centred = work.centred.data()
    cdef vector[int] weak, n_high
    cdef vector[uint64_t] signs
    cdef uint64_t own
    cdef float product, excess, least = min(tuned.CORRELATION_EVIDENCE / n_rows, 0.8)
    for first in range(n):
        own = 0
        for i in range(0 if is_leader[first] else n_rows):
            own |= <uint64_t>(centred[first * sample.length + i * sample.targets.n_rows // n_rows] > 0) << i
        if own:
            weak.push_back(first)
            signs.push_back(own)
            n_high.push_back(count_bits(own))
    for i in range(<int>weak.size()):
        for j in range(i):
            first, second, excess = weak[i], weak[j], n_rows * count_bits(signs[i] & signs[j]) - n_high[i] * n_high[j]
            if excess * excess > least * (n_high[i] * (n_rows - n_high[i]) * n_high[j] * (n_rows - n_high[j])) and (
                may_pair(data, work, first, second)
            ):
                dot_each(centred + first * sample.length, centred + second * sample.length, 1, sample.length, &product)
                work.ranked.push_back(Keyed(
                    explained_by_pair(work, sample.targets.n_channels, first, second, product), first * n + second))


cdef void add_leaders_pairs(const Data* data, Work* work, Batch* sample, const vector[uint8_t]& is_leader) noexcept nogil:
    cdef int n = work.columns.size(), first, second, n_others
    cdef vector[float] dots = vector[float](n)
    for first in range(n):
        n_others = 0 if not is_leader[first] else n if n > tuned.LEADING_COLUMNS else first
        dot_each(work.centred.data() + first * sample.length, work.centred.data(), n_others, sample.length,
                 dots.data())
        for second in range(n_others):
            if (second < first or not is_leader[second]) and may_pair(data, work, first, second):
                work.ranked.push_back(Keyed(
                    explained_by_pair(work, sample.targets.n_channels, first, second, dots[second]), first * n + second))


cdef void rank_pairs(const Data* data, Work* work, Batch* sample, size_t wanted) noexcept nogil:
    """Keep the pairs that explain most by least squares, or whose features do well alone.

    Least squares is what finds two features that say little alone and much together.
    """
    cdef int n = work.columns.size(), column
    cdef float most_linear = 1e-30, most_alone = 1e-30, least_alone = INFINITY, one, other
    cdef vector[uint8_t] is_leader = vector[uint8_t](n)
    cdef size_t index
    work.ranked.clear()
    for column in range(n):
        most_alone = max(most_alone, work.columns[column].score)
        least_alone = min(least_alone, work.columns[column].score)
        work.ranked.push_back(Keyed(-work.columns[column].score, column))
    if n > tuned.LEADING_COLUMNS:
        keep_first(&work.ranked, tuned.LEADING_COLUMNS)
    for index in range(work.ranked.size()):
        is_leader[work.ranked[index].second] = True
    work.ranked.clear()
    project_targets(work, sample)
    add_leaders_pairs(data, work, sample, is_leader)
    add_correlated_pairs(data, work, sample, is_leader)
    for index in range(work.ranked.size()):
        most_linear = max(most_linear, <float>work.ranked[index].first)
    for index in range(work.ranked.size()):
        one = work.columns[work.ranked[index].second // n].score - least_alone
        other = work.columns[work.ranked[index].second % n].score - least_alone
        work.ranked[index].first = -(work.ranked[index].first / most_linear + 0.5 * (
            max(one, other) + 0.5 * min(one, other)) / (most_alone - least_alone + 1e-30))
    if wanted < work.ranked.size():
        nth_element(work.ranked.begin(), work.ranked.begin() + wanted, work.ranked.end())
        work.ranked.resize(wanted)


cdef void list_pairs(const Data* data, Work* work, Batch* sample) noexcept nogil:
    """Fill work.lines with as many pairs as the node's rows can pay for and tell apart."""
    cdef int n = work.columns.size(), first, second
    cdef size_t index
    # TAO comes back to a node many times, and growth only once.
    cdef double batches = ((0.5 if work.criterion == SIGNED else 1) * data.effort.batches_per_root
                           * sqrt(sample.targets.n_rows))
    cdef size_t wanted = LANES * max(1, min(<int>batches, data.effort.batches))
    cdef const float* centred
    work.covariance.resize(n)
    for first in range(n):
        centred = work.centred.data() + first * sample.length
        dot_each(centred, centred, 1, sample.length, &work.covariance[first])
    rank_pairs(data, work, sample, wanted)
    work.lines.clear()
    for index in range(work.ranked.size()):
        first, second = work.ranked[index].second // n, work.ranked[index].second % n
        if work.columns[second].score > work.columns[first].score:
            first, second = second, first
        work.lines.push_back(frame(work, sample, first, second))


cdef void screen(const Data* data, Work* work, Batch* sample, Line* lines, int n_lanes) noexcept nogil:
    """Give each pair the best line of its grid. One pass fills the grid; the slopes never touch a row."""
    cdef int side = 8 if sample.targets.n_rows < 96 else 16, n_channels = sample.targets.n_channels
    cdef float cells = side / 4.0, centre = 0.5 * (side - 1), p, q, size, shift_u
    cdef Lane lanes[LANES]
    cdef float direction[LANES]
    cdef float score[LANES]
    cdef int32_t bin[LANES]
    cdef int along_u[16]
    cdef int along_v[16]
    cdef int lane, slope, i, bins
    cdef Line* line
    for lane in range(LANES):
        line = &lines[min(lane, n_lanes - 1)]
        lanes[lane].x, lanes[lane].y = column_of(sample, line.first), column_of(sample, line.second)
        lanes[lane].u = combine(cells, line.u, 0, line.v, 0.5 * side)
        lanes[lane].v = combine(0, line.u, cells, line.v, 0.5 * side)
    work.grid.resize(max(work.grid.size(), <size_t>(side * side + 1) * n_channels * LANES))
    fill_grids(lanes, &sample.targets, side, work.grid.data())
    for slope in range(N_SLOPES):
        p, q = SLOPES_U[slope], SLOPES_V[slope]
        shift_u = -min(p, 0) * (side - 1)
        for i in range(side):
            along_u[i], along_v[i] = <int>(p * i + shift_u + 0.5), <int>(q * i + 0.5)
        bins = max(along_u[0], along_u[side - 1]) + along_v[side - 1] + 1
        for lane in range(LANES):
            line = &lines[min(lane, n_lanes - 1)]
            direction[lane] = line_direction(data, work, line, combine(p, line.u, q, line.v, 0))
        fold_grids(work.grid.data(), side, n_channels, along_u, along_v, bins, work.histogram.data())
        best_cuts(work.histogram.data(), bins, &sample.targets, direction, tuned.LINE_BLUR, score, bin)
        size = sqrt(p * p + q * q)
        for lane in range(n_lanes):
            line = &lines[lane]
            if score[lane] > line.score:
                line.score, line.p, line.q = score[lane], p / size, q / size
                line.t = (bin[lane] + 0.5 - shift_u - (p + q) * centre) / (cells * size)


cdef void refine(const Data* data, Work* work, Batch* batch, int n_angles, float step, float field) noexcept nogil:
    """Turn each line through `n_angles` angles `step` apart, binning finely within `field` of it."""
    cdef Lane lanes[LANES]
    cdef Line turned[LANES]
    cdef float direction[LANES]
    cdef float score[LANES]
    cdef int32_t bin[LANES]
    cdef int per_batch = LANES // n_angles, bins = bins_for(batch.targets.n_rows), first = 0, lane, n_lanes
    cdef float angle, size
    # The rows place a boundary only to about n^(-1/3). Finer bins than that would fit noise.
    field = max(field, <float>(5.0 * bins / 32 / cbrt(work.n_rows)))
    cdef Line* line
    while first < <int>work.lines.size():
        n_lanes = n_angles * min(per_batch, <int>work.lines.size() - first)
        for lane in range(n_lanes):
            line = &work.lines[first + lane // n_angles]
            line.score = 0
            angle = step * (lane % n_angles - 0.5 * (n_angles - 1))
            size = sqrt(1 + angle * angle)
            turned[lane] = line[0]
            turned[lane].p, turned[lane].q = (line.p - angle * line.q) / size, (line.q + angle * line.p) / size
            lanes[lane].x, lanes[lane].y = column_of(batch, line.first), column_of(batch, line.second)
            lanes[lane].u = combine(turned[lane].p / field, line.u, turned[lane].q / field, line.v, -line.t / field)
            direction[lane] = line_direction(data, work, line, lanes[lane].u)
        score_lanes(work, batch, lanes, direction, n_lanes, tuned.LINE_BLUR, score, bin)
        for lane in range(n_lanes):
            line = &work.lines[first + lane // n_angles]
            if score[lane] > line.score:
                line[0] = turned[lane]
                line.score = score[lane]
                line.t += field * line_edge(bin[lane] + 1, bins)
                line.bin_width = field * min(line_edge(bin[lane] + 2, bins) - line_edge(bin[lane], bins), 8.0) / 2
        first += per_batch


cdef void add_current_line(Work* work, Batch* sample, const Node* current) noexcept nogil:
    """Let TAO's present line compete, since a small turn of it is often the best move."""
    cdef int index, first = -1, second = -1
    cdef double size, p, q
    for index in range(<int>work.columns.size()):
        if work.columns[index].feature == current.feature1:
            first = index
        if work.columns[index].feature == current.feature2:
            second = index
    if first < 0 or second < 0:
        return
    cdef Line line = frame(work, sample, first, second)
    cdef const Column* x = &work.columns[first]
    cdef const Column* y = &work.columns[second]
    q = current.w2 * y.scale / line.v.y
    p = (x.scale - q * line.v.x) / line.u.x
    size = hypot(p, q)
    line.p, line.q, line.bin_width = p / size, q / size, 0.1
    line.t = (current.threshold - x.centre - current.w2 * y.centre + p * line.u.offset + q * line.v.offset) / size
    work.lines.push_back(line)


cdef Split sweep_line(const Data* data, Work* work, const Line* line, double precision) noexcept nogil:
    """Write a line as x + w2*y in the features' own units, with a short w2, and find its exact threshold."""
    cdef Form form = combine(line.p, line.u, line.q, line.v, -line.t)
    cdef const Column* x = &work.columns[line.first]
    cdef const Column* y = &work.columns[line.second]
    cdef double w1 = form.x / x.scale, w2 = form.y / y.scale, brief, middle, reach
    if fabs(w1) < fabs(w2) <= 10 * fabs(w1) or 10 * fabs(w2) < fabs(w1):  # 0.8*y and 40*y, not 1.25*y or 0.025*y
        x, y, w1, w2 = y, x, w2, w1
    if not (line.score > 0 and 0 < fabs(w2 / w1) < INFINITY):
        return no_split()
    cdef double exact = w2 / w1, turn = fabs(w1 * y.scale * y.spread.deviation)  # Radians for a unit of w2.
    cdef double tried = NAN
    cdef Split best = no_split(), found
    cdef int attempt
    for attempt in range(2):  # A shorter w2 wins unless it is worse by more than the noise.
        brief = shortest_within(exact, precision / turn if attempt == 0 else 0.02 / turn)
        if brief == tried:
            break
        tried = brief
        middle = x.centre + brief * y.centre - form.offset / w1 + (brief - exact) * y.scale * y.spread.mean
        reach = (2 * line.bin_width + 3 * fabs(brief - exact) * turn) / fabs(w1)
        if work.n_rows <= tuned.ROWS_SORTED_WHOLE:
            reach = INFINITY
        found = sweep_along(data, work, x, y.feature, brief, middle - reach, middle + reach)
        if found.gain >= best.gain - 0.5 * work.noise:
            best = found
    return best


cdef Split best_line(const Data* data, Work* work, Batch* sample, const Node* current) noexcept nogil:
    """Each round of refinement halves the lines and narrows the turn. Small nodes stop early."""
    cdef int first
    list_pairs(data, work, sample)
    for first in range(0, <int>work.lines.size(), 16):
        screen(data, work, sample, &work.lines[first], min(<int>LANES, <int>work.lines.size() - first))
    keep_best_lines(work, 4 if work.n_rows < 32 else data.effort.lines)
    while not work.lines.empty() and work.lines.back().score == 0:
        work.lines.pop_back()
    refine(data, work, sample, 4, 0.12, 1.0)
    if current != NULL and current.feature2 >= 0 and data.pairable[current.feature1 * data.n_features + current.feature2]:
        keep_best_lines(work, 3)
        add_current_line(work, sample, current)
    keep_best_lines(work, 4)
    refine(data, work, &work.all, 4, 0.06, 0.6)
    if work.lines.empty():
        return no_split()
    keep_best_lines(work, 2)
    if work.n_rows < 32 or data.effort.turns < 3:
        keep_best_lines(work, 1)
        return sweep_line(data, work, &work.lines[0], 0.01)
    refine(data, work, &work.all, 8, 0.022, 0.3)
    keep_best_lines(work, 1)
    if work.n_rows < 200 or data.effort.turns < 4:
        return sweep_line(data, work, &work.lines[0], 0.004)
    refine(data, work, &work.all, 16, 0.005, 0.1)
    return sweep_line(data, work, &work.lines[0], 0.001)
