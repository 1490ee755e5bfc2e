# A node's rows as a split problem, and the exact gain of a partition.
#
# A set of rows is described by its sums: a weight for each class, (weight, weighted residual) in a
# regression, or the one total of TAO's signed preferences. The last sum always counts real rows.

cdef inline void add_row(const Work* work, double* sums, int i) noexcept nogil:
    sums[work.label[i]] += work.weight[i]
    if work.criterion == SQUARED:
        sums[1] += work.signal[i]
    sums[work.n_sums] += work.count[i]


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef inline double weight_of(const Work* work, const double* sums) noexcept nogil:
    cdef double weight = sums[0]
    cdef int k
    if work.criterion != SQUARED:
        for k in range(1, work.n_sums):
            weight += sums[k]
    return weight


cdef inline double lean_of(const Work* work, const double* left) noexcept nogil:
    """Negative when the left rows have the lower risk or, in TAO, belong in the left subtree."""
    if work.criterion == SIGNED:
        return left[0] - 0.5 * work.total[0]
    return left[1] - work.total[1] * weight_of(work, left) / weight_of(work, work.total.data())


cdef inline bint is_curved(const Data* data) noexcept nogil:
    return data.is_soft or data.loss == LINEAR_LOSS


cdef double divergence(const Data* data, double mean, double shift) noexcept nogil:
    """Half the deviance of a label `mean + shift` from `mean`, less a term linear in the shift."""
    if data.is_soft:
        return mean * x_log_x(1 + shift / mean) + (1 - mean) * x_log_x(1 - shift / (1 - mean))
    cdef double ratio = max(1 + shift / mean, 1e-12), p = data.power
    if p == 1:
        return mean * x_log_x(ratio)
    return -log(ratio) if p == 2 else pow(mean, 2 - p) * (pow(ratio, 2 - p) - 1) / ((1 - p) * (2 - p))


cdef double gain_of(const Data* data, Work* work, const double* left) noexcept nogil:
    """The fall in impurity when the rows summed in `left` part from the rest; -inf if they may not."""
    cdef const double* total = work.total.data()
    if work.criterion == SIGNED:
        return fabs(left[0] - 0.5 * total[0])
    cdef double whole = weight_of(work, total), here = weight_of(work, left), there = whole - here
    cdef double real = left[work.n_sums], low = 0, high = 0
    cdef int k
    if min(here, there) <= max(1e-12 * whole, (1 - 1e-9) * data.min_weight_leaf):
        return -INFINITY
    if data.min_samples_leaf > 1 and min(real, total[work.n_sums] - real) < data.min_samples_leaf:
        return -INFINITY
    if work.criterion == SQUARED:
        low = left[1] - total[1] * here / whole
        if is_curved(data):  # Scaled to match the squared error, in which noise is measured.
            return 2 * work.variance * (here * divergence(data, work.mean, low / here)
                                        + there * divergence(data, work.mean, -low / there))
        return low * low * whole / (here * there)
    for k in range(work.n_sums):
        if work.criterion == GINI:
            low += left[k] * left[k]
            high += (total[k] - left[k]) * (total[k] - left[k])
        else:
            if left[k] != work.termed[k]:  # A sweep changes one class at a time, so logarithms are kept.
                work.termed[k] = left[k]
                work.terms[k] = x_log_x(left[k]) + x_log_x(total[k] - left[k])
            low += work.terms[k]
    if work.criterion == GINI:
        return low / here + high / there - (whole - work.impurity)
    return low - x_log_x(here) - x_log_x(there) + work.impurity


cdef inline void clear_rows(Work* work, int criterion, Py_ssize_t n) noexcept nogil:
    if <Py_ssize_t>work.row.size() < n:
        work.row.resize(n)
        work.label.resize(n)
        work.weight.resize(n)
        work.signal.resize(n)
        work.count.resize(n)
        work.chance.resize(n)
        work.projection.resize(n)
    work.criterion = criterion
    work.n_rows = 0
    work.orientation = 1
    work.mean, work.variance, work.skew = 0, 0.5, 0


cdef inline void take_row(const Data* data, Work* work, int32_t row, int label, double weight, double signal,
                          double size, double rate, double* drawn) noexcept nogil:
    """Systematic sampling: keep a row with chance size * rate, and weigh it up to match."""
    cdef double chance = min(size * rate, 1.0)
    cdef int i = work.n_rows
    cdef double count = data.count[row]
    if chance < 1:
        drawn[0] += chance
        if drawn[0] < 1:
            return
        drawn[0] -= 1
        weight, signal, count, size = weight / chance, signal / chance, count / chance, size / chance
    work.row[i], work.label[i] = row, label
    work.weight[i], work.signal[i], work.count[i], work.chance[i] = weight, signal, count, size
    work.n_rows += 1


cdef inline Py_ssize_t row_limit(const Data* data, Py_ssize_t n) noexcept nogil:
    if data.exhaustive:
        return n
    return min(n, <Py_ssize_t>data.effort.rows, max(tuned.MOST_CELLS_SEARCHED // data.n_features, 4096))


cdef inline double sampling_rate(const Data* data, Py_ssize_t n, double total_size) noexcept nogil:
    return INFINITY if row_limit(data, n) == n else (row_limit(data, n) - 2) / total_size


cdef void sum_rows(Work* work, int n_sums) noexcept nogil:
    cdef int i, k
    cdef double whole
    work.n_sums = n_sums
    work.total.assign(n_sums + 1, 0.0)
    work.left.resize(n_sums + 1)
    work.termed.assign(n_sums, -1.0)
    work.terms.resize(n_sums)
    for i in range(work.n_rows):
        add_row(work, work.total.data(), i)
    whole = weight_of(work, work.total.data())
    if work.criterion == ENTROPY:
        work.impurity = x_log_x(whole)
        for k in range(n_sums):
            work.impurity -= x_log_x(work.total[k])
        work.noise = 1
    elif work.criterion == GINI:
        work.impurity = whole
        for k in range(n_sums):
            work.impurity -= work.total[k] * work.total[k] / whole
        work.noise = 2 * work.impurity / whole / (n_sums - 1)
    elif work.criterion == SQUARED:
        work.impurity = 0
        for i in range(work.n_rows):
            work.impurity += work.signal[i] * work.signal[i] / work.weight[i]
        work.noise = 2 * work.impurity / whole
    else:
        work.noise = 0
        for i in range(work.n_rows):
            work.noise += fabs(work.weight[i]) / work.n_rows


cdef double load_classes(const Data* data, Work* work, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    """Load a leaf's rows for growing, and return its loss. Rare classes are sampled more densely."""
    cdef Py_ssize_t i
    cdef int k, present = 0
    cdef double whole = 0, largest = 0, entropy = 0, size = 0, drawn = 0, rate
    work.axis.assign(data.n_classes, 0.0)
    for i in range(n):
        work.axis[<int>data.y[rows[i]]] += data.weight[rows[i]]
    work.keyed.clear()
    for k in range(data.n_classes):
        if work.axis[k] > 0:
            # Heavy classes come first, to get channels of their own. Two classes keep their order.
            work.keyed.push_back(Keyed(-work.axis[k] if data.n_classes > 2 else 0, k))
            whole += work.axis[k]
            largest = max(largest, work.axis[k])
            entropy -= x_log_x(work.axis[k])
            size += sqrt(work.axis[k])
            work.axis[k] = 1 / sqrt(work.axis[k])
    present = work.keyed.size()
    if present < 2:
        return 0
    sort(work.keyed.begin(), work.keyed.end())
    work.local_class.resize(data.n_classes)
    for k in range(present):
        work.local_class[work.keyed[k].second] = k
    clear_rows(work, data.criterion, row_limit(data, n))
    rate = sampling_rate(data, n, size)
    for i in range(n):
        k = <int>data.y[rows[i]]
        take_row(data, work, rows[i], work.local_class[k], data.weight[rows[i]], 0,
                 data.weight[rows[i]] * work.axis[k], rate, &drawn)
    sum_rows(work, present)
    return whole - largest if data.loss == ZERO_ONE_LOSS else entropy + x_log_x(whole)


cdef double load_values(const Data* data, Work* work, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    """Load a leaf's rows for growing on values or soft labels, and return its loss or a bound above it."""
    cdef Py_ssize_t i
    cdef double low = -INFINITY, high = INFINITY, whole = 0, mean = 0, squares = 0, distance = 0
    cdef double drawn = 0, residual, weight, rate
    cdef bint varies = False
    if data.loss == ABSOLUTE_LOSS and n >= 16:  # Outliers must not steer the splits of a median.
        work.keyed.clear()
        for i in range(min(n, 255)):
            work.keyed.push_back(Keyed(data.y[rows[i * n // min(n, 255)]], 0))
        sort(work.keyed.begin(), work.keyed.end())
        i = work.keyed.size() // 8
        if work.keyed[i].first < work.keyed[work.keyed.size() - 1 - i].first:
            low, high = work.keyed[i].first, work.keyed[work.keyed.size() - 1 - i].first
    for i in range(n):
        whole += data.weight[rows[i]]
        mean += data.weight[rows[i]] * min(max(data.y[rows[i]], low), high)
        varies |= data.y[rows[i]] != data.y[rows[0]]
    if not varies:
        return 0
    mean /= whole
    for i in range(n):
        residual = data.y[rows[i]] - mean
        squares += data.weight[rows[i]] * residual * residual
        distance += data.weight[rows[i]] * fabs(residual)
    clear_rows(work, SQUARED, row_limit(data, n))
    rate = sampling_rate(data, n, 2 * distance)
    for i in range(n):
        weight, residual = data.weight[rows[i]], data.y[rows[i]] - mean
        take_row(data, work, rows[i], 0, weight, weight * (min(max(data.y[rows[i]], low), high) - mean),
                 weight * (fabs(residual) + distance / whole), rate, &drawn)
    sum_rows(work, 2)
    if is_curved(data):
        work.mean, work.variance = mean, mean * (1 - mean) if data.is_soft else pow(mean, data.power)
        if not work.variance > 0:
            return 0
        work.skew = (1 - 2 * mean) / work.variance if data.is_soft else data.power / mean
        return squares / work.variance * (1 if data.is_soft else 4)
    return distance if data.loss == ABSOLUTE_LOSS else squares


cdef inline double searched_preference(const Data* data, int32_t row, double preference) noexcept nogil:
    """The paper's softmax weights come to tanh(s / 2), with s in the target's own unit."""
    if data.softmax_unit == 0:
        return preference
    return data.weight[row] * tanh(0.5 * data.softmax_unit * preference / data.weight[row])


cdef void load_preferences(const Data* data, Work* work, const int32_t* rows, const double* preference,
                           Py_ssize_t n) noexcept nogil:
    """Load the rows that care which way a TAO node sends them."""
    cdef Py_ssize_t i, n_caring = 0
    cdef double size = 0, drawn = 0, rate, s
    work.node_rows, work.n_node_rows = rows, n
    for i in range(n):
        n_caring += preference[i] != 0
        size += fabs(searched_preference(data, rows[i], preference[i]))
    clear_rows(work, SIGNED, row_limit(data, n_caring))
    rate = sampling_rate(data, n_caring, size)
    work.is_whole = rate == INFINITY
    for i in range(n):
        s = searched_preference(data, rows[i], preference[i])
        if s != 0:
            take_row(data, work, rows[i], 0, s, 0, fabs(s), rate, &drawn)
    sum_rows(work, 1)
