# A node's numeric features in the lanes' form, and the best split on one of them.

cdef enum:
    PROBES = 15


cdef bint locate(const Data* data, Work* work, Column* column) noexcept nogil:
    """Set a rough centre and scale that outliers cannot move. False when the feature is constant here."""
    cdef double probes[PROBES + 2]
    cdef double value, distance = 0
    cdef int i, n = 0, n_probes = min(work.n_rows, <int>PROBES), n_apart = 0
    for i in range(n_probes):
        value = row_of(data, work.row[<Py_ssize_t>i * work.n_rows // n_probes])[column.feature]
        probes[n] = value
        n += value == value
    sort(probes, probes + n)
    column.centre = probes[n // 2] if n else NAN
    column.scale = 0.5 * probes[n - 1 - n // 8] - 0.5 * probes[n // 8] if n else 0
    if column.scale > 0:
        for i in range(n):  # A common code such as -999 must not set the scale.
            probes[i] = fabs(probes[i] - column.centre)
        sort(probes, probes + n)
        if probes[n // 2] > 0:
            column.scale = min(column.scale, 4 * probes[n // 2])
        return True
    for i in range(work.n_rows):  # Mostly one value, or mostly missing: take the scale from the others.
        value = row_of(data, work.row[i])[column.feature]
        if isnan(column.centre):
            column.centre = value
        value = fabs(value - column.centre)
        value = value if value == value else 0
        distance += value
        n_apart += value > 0
    column.scale = distance / max(n_apart, 1)
    return column.scale > 0


cdef inline float* column_of(Batch* batch, int column) noexcept nogil:
    return batch.columns.data() + <Py_ssize_t>column * batch.length


cdef void start_batch(const Data* data, Work* work, Batch* batch, const int32_t* picked, int n,
                      const double* boost) noexcept nogil:
    """Set a batch's targets from the node's rows, or from some of them weighed up by `boost`."""
    cdef Targets* targets = &batch.targets
    cdef int i, source, column
    cdef double whole = 0, lightest = INFINITY, scale, deviation = 1
    batch.length = (n + LANES - 1) // LANES * LANES
    if batch.columns.size() < batch.length * work.columns.size():
        batch.columns.resize(batch.length * work.columns.size())
    for column in range(<int>work.columns.size()):
        for i in range(n, batch.length):
            column_of(batch, column)[i] = NAN
    batch.channel.resize(n)
    batch.value.resize(n)
    batch.signal.resize(n)
    targets.n_rows, targets.criterion = n, work.criterion
    targets.n_channels = min(work.n_sums, <int>MAX_CHANNELS)  # The lightest classes share the last.
    targets.channel, targets.value = batch.channel.data(), batch.value.data()
    targets.signal = batch.signal.data() if work.criterion == SQUARED else NULL
    targets.has_missing = not work.with_missing.empty()
    memset(targets.total, 0, sizeof(targets.total))
    for i in range(work.n_rows):
        whole += fabs(work.weight[i])
        lightest = min(lightest, fabs(work.weight[i]))
    if work.criterion == SQUARED:
        deviation = sqrt(work.impurity / whole)
    targets.skew = work.skew * deviation / 3
    targets.least_weight = max(max((data.min_samples_leaf - 0.5) * lightest, 0.999 * data.min_weight_leaf) / whole, 2e-5)
    for i in range(n):
        source = picked[i] if picked else i
        scale = (boost[i] if picked else 1) / whole
        batch.channel[i] = min(work.label[source], targets.n_channels - 1)
        batch.value[i] = work.weight[source] * scale
        batch.signal[i] = work.signal[source] * scale / deviation
        targets.total[batch.channel[i]] += batch.value[i]
        targets.total[1] += batch.signal[i]


cdef void load_columns(const Data* data, Work* work) noexcept nogil:
    """Fill work.all with every row of the node, and list the features that have missing values."""
    cdef Column column
    cdef int feature, index, i, block, count
    cdef double centre, factor
    cdef float* out
    cdef const double* rows[64]
    work.columns.clear()
    work.with_missing.clear()
    for feature in range(data.n_features):
        column.feature = feature
        if data.types[feature] != NUMERIC:
            continue
        if locate(data, work, &column):
            work.columns.push_back(column)
        if data.has_missing[feature]:
            work.with_missing.push_back(feature)
    start_batch(data, work, &work.all, NULL, work.n_rows, NULL)
    for block in range(0, work.n_rows, 64):  # Blocks keep the rows in cache while they are transposed.
        count = min(work.n_rows - block, 64)
        for i in range(count):
            rows[i] = row_of(data, work.row[block + i])
        for index in range(<int>work.columns.size()):
            out, feature = column_of(&work.all, index) + block, work.columns[index].feature
            centre, factor = work.columns[index].centre, 1 / work.columns[index].scale
            for i in range(count):
                out[i] = <float>((rows[i][feature] - centre) * factor)


cdef Batch* draw_sample(const Data* data, Work* work) noexcept nogil:
    """The rows on which pairs are screened: all of a small node's, and the more informative of a large one's."""
    cdef int wanted = data.effort.sample + work.n_rows // 16, i, column, n = 0
    cdef double size = 0, drawn = 0.5, chance
    cdef const float* source
    cdef float* out
    if work.n_rows <= wanted + wanted // 4:
        return &work.all
    for i in range(work.n_rows):
        size += work.chance[i]
    work.picked.resize(work.n_rows)
    for i in range(work.n_rows):
        chance = min(work.chance[i] * wanted / size, 1.0)
        drawn += chance
        if drawn >= 1:
            drawn -= 1
            work.picked[n], work.projection[n] = i, 1 / chance
            n += 1
    start_batch(data, work, &work.sample, work.picked.data(), n, work.projection.data())
    for column in range(<int>work.columns.size()):
        source, out = column_of(&work.all, column), column_of(&work.sample, column)
        for i in range(n):
            out[i] = source[work.picked[i]]
    return &work.sample


cdef void measure_columns(Work* work, Batch* sample) noexcept nogil:
    cdef int index
    cdef Spread* spread
    if work.centred.size() < sample.length * work.columns.size():
        work.centred.resize(sample.length * work.columns.size())
    for index in range(<int>work.columns.size()):
        spread = &work.columns[index].spread
        spread[0] = centre_column(column_of(sample, index), sample.length, tuned.OUTLIER_REACH,
                                  work.centred.data() + index * sample.length)
        if not spread.deviation > 1e-6:  # The sample missed the few rows that differ.
            spread.deviation, spread.low, spread.high = 1, -1, 1


cdef inline int bins_for(int n_rows) noexcept nogil:
    return 32 if n_rows < 100 else MAX_BINS


cdef void score_lanes(Work* work, Batch* batch, Lane* lanes, float* direction, int n_lanes, float blur,
                      float* score, int32_t* bin) noexcept nogil:
    cdef int lane
    for lane in range(n_lanes, LANES):
        lanes[lane], direction[lane] = lanes[0], NAN
    work.histogram.resize(max(work.histogram.size(), <size_t>(MAX_BINS + 1) * batch.targets.n_channels * LANES))
    fill_lines(lanes, &batch.targets, bins_for(batch.targets.n_rows), work.histogram.data())
    best_cuts(work.histogram.data(), bins_for(batch.targets.n_rows), &batch.targets, direction, blur,
              score, bin)


cdef void score_columns(const Data* data, Work* work) noexcept nogil:
    cdef Lane lanes[LANES]
    cdef float direction[LANES]
    cdef float score[LANES]
    cdef int32_t bin[LANES]
    cdef int first, lane, n_lanes
    cdef Column* column
    for first in range(0, <int>work.columns.size(), 16):
        n_lanes = min(<int>LANES, <int>work.columns.size() - first)
        for lane in range(n_lanes):
            column = &work.columns[first + lane]
            lanes[lane].x = lanes[lane].y = column_of(&work.all, first + lane)
            lanes[lane].u = Form(1 / column.spread.deviation, 0, -column.spread.mean / column.spread.deviation)
            direction[lane] = direction_of(data, work, column.feature, 1, -1, 0)
        score_lanes(work, &work.all, lanes, direction, n_lanes, tuned.COLUMN_BLUR, score, bin)
        for lane in range(n_lanes):
            work.columns[first + lane].score, work.columns[first + lane].bin = score[lane], bin[lane]


cdef Split best_threshold(const Data* data, Work* work) noexcept nogil:
    """The best split on one numeric feature: histograms rank the features, and the leaders are swept."""
    cdef Split best = no_split(), found
    cdef vector[Keyed] ranked
    cdef Column* column
    cdef int index, bins = bins_for(work.n_rows)
    cdef double low, high, middle, width, floor_score = 0, baseline = 0
    for index in range(<int>work.columns.size()):
        ranked.push_back(Keyed(-work.columns[index].score, index))
    sort(ranked.begin(), ranked.end())
    if work.criterion == SIGNED:
        baseline = 0.5 * fabs(work.all.targets.total[0])
    for index in range(<int>ranked.size()):
        column = &work.columns[ranked[index].second]
        if index == 0:
            floor_score = baseline + 0.9 * (column.score - baseline)
        elif best.node.kind != LEAF and not data.exhaustive and (
            index >= data.effort.features or column.score < floor_score
        ):
            break
        low, high = -INFINITY, INFINITY
        if work.n_rows > tuned.ROWS_SORTED_WHOLE and column.score > 0 and not data.exhaustive:
            middle = column.centre + column.scale * column.spread.mean
            width = column.scale * column.spread.deviation
            low = middle + width * line_edge(column.bin - 0.5, bins)
            high = middle + width * line_edge(column.bin + 2.5, bins)
        found = with_missing_rule(data, work, sweep_along(data, work, column, -1, 0, low, high))
        found.gain -= 1e-10 * fabs(found.gain) * (index > 0)  # Ties go to the wider margin.
        keep_better(&best, found)
    return best
