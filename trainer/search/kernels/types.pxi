# The records that the kernels share.

cdef extern from "kernels/lanes.h" nogil:
    enum:
        LANES
        MAX_CHANNELS
        MAX_BINS
    enum Criterion:
        SIGNED
        SQUARED
        GINI
        ENTROPY
    ctypedef struct Form:
        float x, y, offset
    ctypedef struct Lane:
        const float* x
        const float* y
        Form u, v
    ctypedef struct Targets:
        int n_rows, n_channels, criterion, has_missing
        const int32_t* channel
        const float* value
        const float* signal
        float total[32]
        float least_weight, skew
    ctypedef struct Spread:
        float mean, deviation, low, high
    double line_edge(double bin, int bins)
    void fill_lines(const Lane*, const Targets*, int bins, float* histogram)
    void fill_grids(const Lane*, const Targets*, int side, float* grid)
    void fold_grids(const float* grid, int side, int n_channels, const int* along_u, const int* along_v,
                    int bins, float* histogram)
    void best_cuts(const float* histogram, int bins, const Targets*, const float* direction, float blur,
                   float* score, int32_t* bin)
    void dot_each(const float* x, const float* columns, int n_columns, int length, float* out)
    void bin_column(const float* x, int length, float mean, float deviation, int bins, uint8_t* out)
    Spread centre_column(const float* x, int length, float reach, float* out)

cdef enum:  # As bitao.model.splits.Kind, with cases parted by what they ask of the second feature.
    LEAF, LINE, LEVELS, MISSING, CUT_CASES, SET_CASES

cdef enum:
    NUMERIC, CATEGORICAL, ORDINAL
    # In a pair, the feature whose rank is the lower chooses the case. Levels rank as their types.
    TWO_VALUES = 0
    MANY_VALUES = 3

cdef enum:
    ZERO_ONE_LOSS, LOG_LOSS, SQUARED_LOSS, ABSOLUTE_LOSS, LINEAR_LOSS  # The last is a Tweedie deviance.

cdef enum:
    # Levels are coded by falling frequency, and all from the last slot on share it.
    LEVEL_SLOTS = 256
    CASE_SLOTS = 64
    MOST_CASES = 3

cdef struct Tuned:  # bitao.trainer.tuning.search gives each one's value and reason.
    int MOST_CELLS_SEARCHED, ROWS_SORTED_WHOLE, LEADING_COLUMNS
    double CORRELATION_EVIDENCE
    double CASES_CHANCE, CASES_MARGIN, THIRD_CASE_SHARE, ROUNDING_BAND, ROUNDING_ERRORS, ROUNDING_REGRET
    double RATIO_LENIENCY, RATIO_BANDS, RATIO_SHARE
    int IMITATED_ROWS, FINAL_IMITATED_ROWS, LEAST_MISSING_ROWS
    double STAND_IN_ERRORS, MISSING_ERRORS, MISSING_MARGIN, VALUE_ERRORS, VALUE_SHARE
    float OUTLIER_REACH, COLUMN_BLUR, LINE_BLUR

cdef Tuned tuned = vars(tuning)

cdef struct Effort:  # As bitao.trainer.tuning.search.Effort.
    int rows, sample, features, batches, lines, turns, crosstabs, groupings
    double batches_per_root, drift

# Mirrored by NODE in records.py. A LINE sends a row left when x + w2*y < threshold.
# With cases, a first feature that is a number has slot 1 from `threshold` up; for levels that is NaN.
cdef struct Node:
    double w2, threshold
    int32_t feature1, feature2, left, right, kind, missing_left
    int32_t has_stand_in[2]  # For each feature of a pair. A missing value without one follows `missing_left`.
    double stand_in[2]
    uint64_t levels[4]    # The slots that go left. With cases, a word for each.
    uint64_t cases[2]     # The first feature's slots in cases 1 and 2.
    double cuts[3]        # Each case's threshold, on a number or on an ordered level's code.
    float solved_totals[2]  # The sum of |s|, and the part of it on the wrong side, after the last search here.
    uint64_t solved_for   # A hash of the rows with a preference for which TAO last searched here.
    double simpler_costs  # What the best one-feature split then added to the loss.
    double critical       # The lambda at which TAO would next simplify this node.

cdef struct Split:
    Node node      # A LEAF when nothing was found.
    double gain    # For a set of levels, less what chance alone would gain.
    bint flipped   # TAO only: the rows that meet the condition belong in the right subtree.

cdef struct Data:
    const double* X        # [rows, features], encoded
    const double* y        # A class's index, the second class's probability, or the standardised value.
    const double* weight
    const int32_t* count   # Real rows behind each row: 0 for a synthetic one, more for merged repeats.
    const int8_t* types
    const uint8_t* has_missing
    const int8_t* directions
    const double* halfway    # As bitao.trainer.search.traits.Traits.
    const double* lowest
    const uint8_t* pairable  # [features, features]: which may share a line,
    const uint8_t* casable   # and which cases. NULL for none.
    const int32_t* ratios    # [ratios, 2]
    const uint8_t* stop
    Effort effort
    Py_ssize_t n_features
    int n_ratios, n_classes, loss, criterion, min_samples_leaf, n_orientations
    bint exhaustive, bivariate, is_soft
    double pair_margin, line_penalty, softmax_unit, power, min_weight_leaf

# A numeric feature that varies in the node. Its stored values are (x - centre) / scale.
cdef struct Column:
    int feature, bin
    double centre, scale
    Spread spread
    float score

# The line p*u + q*v = t, where u and v are a pair's whitened coordinates.
cdef struct Line:
    int first, second
    Form u, v
    float p, q, t, score, bin_width

# A feature as a small code for each row.
cdef struct Coded:
    int feature, column, rank, n_codes
    bint is_ordered
    const uint8_t* codes

cdef struct Crosstab:  # crosstabs.pxi explains it.
    double* weight  # Each table is [levels, width]. A row's last entry is its total.
    double* signal
    double* left_cost    # Negative where a cell belongs left.
    int slot[CASE_SLOTS + 1]
    int n_levels, n_bins, width, facing
    bint is_ordered, is_in_runs, is_signed  # The bins have an order; the levels have; this is TAO.
    double pivot, whole, total, missing_weight, missing_signal, least_weight, impurity
    double variance  # Of the signal in a unit of weight.

ctypedef pair[double, int] Keyed

# Rows in the lanes' form: single precision, a padded column for each Column.
cdef cppclass Batch:
    Targets targets
    int length
    vector[float] columns, value, signal
    vector[int32_t] channel

# One thread's memory, and the node that it is searching.
cdef cppclass Work:
    int criterion, n_rows, n_sums, orientation
    bint is_whole  # TAO loaded every row that cares, not a sample.
    bint at_edge  # The last sweep's best cut was the first or last of its window.
    double impurity, noise
    # Where a label's variance V follows its mean: the node's mean, V there, and V' / V. Otherwise 0, 1/2 and 0.
    double mean, variance, skew
    vector[int32_t] row, label, picked
    vector[double] weight, signal, count, chance, projection
    vector[double] total, left, missing, below, termed, terms, level_sums, axis
    vector[int] local_class, with_missing
    vector[Keyed] keyed, ranked
    vector[Column] columns
    vector[Line] lines
    vector[Coded] coded
    vector[uint8_t] codes
    vector[double] row_sums, cells
    vector[float] centred, residuals, covariance, explained, histogram, grid
    Batch all, sample
    const int32_t* node_rows  # All of them, of which `row` may hold only some.
    Py_ssize_t n_node_rows
    vector[pair[double, double]] turning
    vector[double] known, side_terms


cdef inline const double* row_of(const Data* data, int32_t row) noexcept nogil:
    return data.X + row * data.n_features


cdef inline int level_slot(double code) noexcept nogil:
    return <int>code if code < LEVEL_SLOTS else LEVEL_SLOTS - 1


cdef inline int case_slot(double value, double halfway) noexcept nogil:
    return value >= halfway if halfway == halfway else <int>min(value, CASE_SLOTS - 1.0)


cdef inline int case_of(const Node* node, double first) noexcept nogil:
    cdef int slot = case_slot(first, node.threshold)
    return ((node.cases[0] >> slot) & 1) + 2 * ((node.cases[1] >> slot) & 1)


cdef inline bint misses_value(const Node* node, const double* x) noexcept nogil:
    return isnan(x[node.feature1]) or (node.feature2 >= 0 and isnan(x[node.feature2]))


cdef inline bint case_goes_left(const Node* node, int case, double second) noexcept nogil:
    return second < node.cuts[case] if node.kind == CUT_CASES else (node.levels[case] >> case_slot(second, NAN)) & 1


cdef inline bint pair_goes_left(const Node* node, double first, double second) noexcept nogil:
    if node.kind == LINE:
        return first + node.w2 * second < node.threshold
    return case_goes_left(node, case_of(node, first), second)


cdef bint missing_goes_left(const Node* node, const double* x) noexcept nogil:
    if node.feature2 < 0:
        return node.missing_left
    cdef double first = x[node.feature1], second = x[node.feature2]
    if (isnan(first) and not node.has_stand_in[0]) or (isnan(second) and not node.has_stand_in[1]):
        return node.missing_left
    return pair_goes_left(node, node.stand_in[0] if isnan(first) else first, node.stand_in[1] if isnan(second) else second)


cdef inline bint goes_left(const Node* node, const double* x) noexcept nogil:
    """bitao.model.splits.Node.goes_left, for rows that hold no unseen level."""
    cdef double value = x[node.feature1]
    cdef int slot
    if node.kind == LINE:
        # With one feature w2 is 0, and values are finite, so the extra term changes nothing.
        value += node.w2 * x[node.feature1 if node.feature2 < 0 else node.feature2]
        return value < node.threshold if value == value else missing_goes_left(node, x)
    if misses_value(node, x):
        return missing_goes_left(node, x)
    if node.kind >= CUT_CASES:
        return case_goes_left(node, case_of(node, value), x[node.feature2])
    slot = level_slot(value) if node.kind == LEVELS else 0
    return (node.levels[slot >> 6] >> (slot & 63)) & 1


cdef inline double node_cost(const Node* node, double bivariate_cost) noexcept nogil:
    """The paper's phi."""
    return 0 if node.kind == LEAF else 1 if node.feature2 < 0 else bivariate_cost


cdef inline bint is_free_line(const Node* node) noexcept nogil:
    """A line on two features that is no ratio. It pays `line_penalty` beside phi."""
    return node.kind == LINE and node.feature2 >= 0 and node.threshold != 0


cdef inline Split no_split() noexcept nogil:
    cdef Split split
    memset(&split, 0, sizeof(Split))
    split.node.feature1 = split.node.feature2 = split.node.left = split.node.right = -1
    split.gain = -INFINITY
    return split


cdef inline void keep_better(Split* best, Split other) noexcept nogil:
    if other.gain > best.gain:
        best[0] = other


cdef inline void keep_first(vector[Keyed]* items, size_t count) noexcept nogil:
    count = min(count, items.size())
    partial_sort(items.begin(), items.begin() + count, items.end())
    items.resize(count)
