# One extra tree (Geurts, Ernst and Wehenkel, 2006). The rows that it is asked about go down it as it grows,
# so no tree is kept, and a branch that none of them reaches is never grown.

# A node's labelled rows, and its asked rows.
cdef struct Branch:
    int start, end, asked_start, asked_end

cdef struct RandomCut:
    int feature
    float threshold
    bint missing_left


cdef class ExtraTree:
    """`columns` is [features, rows]. The first rows have `labels`, in rising order, and the rest are asked."""

    cdef const float[:, ::1] columns
    cdef const int32_t[::1] labels
    cdef const double[::1] weight
    cdef const uint8_t[::1] stop
    cdef int n_tried
    cdef uint64_t n_draws
    cdef vector[int32_t] rows, spare, features
    # Of the node in hand: its rows' values and weights, and where each class ends and what it weighs.
    cdef vector[float] values
    cdef vector[double] weights, class_weights
    cdef vector[int] class_ends

    def __init__(self, columns, labels, weight, int n_tried, uint64_t seed, stop):
        self.columns, self.labels, self.weight, self.stop = columns, labels, weight, stop
        self.n_tried, self.n_draws = n_tried, scramble(seed)

    def predict(self):
        """Each asked row's class."""
        cdef int i, label, n_labelled = self.labels.shape[0], n_rows = self.columns.shape[1]
        result = np.zeros(n_rows - n_labelled, np.int32)
        cdef int32_t[::1] classes = result
        cdef vector[Branch] pending = vector[Branch](1, Branch(0, n_labelled, n_labelled, n_rows))
        cdef Branch node
        cdef RandomCut cut
        cdef int middle, asked_middle
        with nogil:
            for i in range(n_rows):
                self.rows.push_back(i)
            for i in range(self.columns.shape[0]):
                self.features.push_back(i)
            self.spare.resize(n_rows)
            self.values.resize(n_labelled)
            self.weights.resize(n_labelled)
            while not (pending.empty() or self.stop[0]):
                node = pending.back()
                pending.pop_back()
                if node.asked_start == node.asked_end:
                    continue
                label = self.weigh_classes(node)
                cut = self.best_cut(node)
                if cut.feature < 0:
                    for i in range(node.asked_start, node.asked_end):
                        classes[self.rows[i] - n_labelled] = label
                    continue
                middle = self.partition(cut, node.start, node.end)
                asked_middle = self.partition(cut, node.asked_start, node.asked_end)
                pending.push_back(Branch(middle, node.end, asked_middle, node.asked_end))
                pending.push_back(Branch(node.start, middle, node.asked_start, asked_middle))
        return result

    cdef inline double uniform(self) noexcept nogil:
        self.n_draws += 1
        return (scramble(scramble(self.n_draws)) >> 11) / 9007199254740992.0

    cdef int weigh_classes(self, Branch node) noexcept nogil:
        """Returns the heaviest class. Partitions keep the rows in order, so each class is one run."""
        cdef const int32_t* rows = &self.rows[node.start]
        cdef int i, heaviest = 0, n = node.end - node.start
        cdef double total = 0, most = 0
        self.class_ends.clear()
        self.class_weights.clear()
        for i in range(n):
            self.weights[i] = self.weight[rows[i]]
            total += self.weights[i]
            if i + 1 == n or self.labels[rows[i + 1]] != self.labels[rows[i]]:
                self.class_ends.push_back(i + 1)
                self.class_weights.push_back(total)
                if total > most:
                    most, heaviest = total, self.labels[rows[i]]
                total = 0
        return heaviest

    cdef RandomCut best_cut(self, Branch node) noexcept nogil:
        """The best of one random cut on each of `n_tried` features that vary. Its feature is -1 for a leaf."""
        cdef RandomCut best = RandomCut(-1, 0, False), cut
        cdef int place, other, n_tried = 0, n_features = self.features.size()
        cdef double purity, most = 0
        for place in range(n_features if self.class_ends.size() > 1 else 0):
            other = place + <int>(self.uniform() * (n_features - place))
            self.features[place], self.features[other] = self.features[other], self.features[place]
            purity = self.try_cut(node, self.features[place], &cut)
            if purity > most:
                best, most = cut, purity
            n_tried += purity > 0
            if n_tried == self.n_tried:
                break
        return best

    cdef double try_cut(self, Branch node, int feature, RandomCut* cut) noexcept nogil:
        """Draw a cut, and return the sides' weight less their Gini impurity; or 0 if it parts nothing."""
        cdef const float* column = &self.columns[feature, 0]
        cdef const int32_t* rows = &self.rows[node.start]
        cdef const double* weights = self.weights.data()
        cdef float* values = self.values.data()
        cdef float value, low = INFINITY, high = -INFINITY
        cdef int i, k, start = 0, n_left = 0, n = node.end - node.start
        cdef bint is_left
        cdef double left, right, here = 0, there = 0, left_squares = 0, right_squares = 0
        for i in range(n):
            value = values[i] = column[rows[i]]
            low, high = value if value < low else low, value if value > high else high
        cut[0] = RandomCut(feature, low + self.uniform() * (high - low), low < high and self.uniform() < 0.5)
        for k in range(<int>self.class_ends.size()):
            left = 0
            for i in range(start, self.class_ends[k]):
                is_left = is_left_of(cut[0], values[i])
                left += is_left * weights[i]
                n_left += is_left
            start, right = self.class_ends[k], self.class_weights[k] - left
            here, there = here + left, there + right
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        return left_squares / here + right_squares / there if 0 < n_left < n and there > 0 else 0

    cdef int partition(self, RandomCut cut, int start, int end) noexcept nogil:
        """Put the rows that go left first, keeping their order, and return where they end."""
        cdef const float* column = &self.columns[cut.feature, 0]
        cdef int32_t* rows = self.rows.data()
        cdef int32_t* spare = self.spare.data()
        cdef int i, middle = start
        cdef int32_t row
        for i in range(start, end):
            row = rows[i]
            rows[middle] = spare[i - middle] = row
            middle += is_left_of(cut, column[row])
        memcpy(rows + middle, spare, (end - middle) * sizeof(int32_t))
        return middle


cdef inline bint is_left_of(RandomCut cut, float value) noexcept nogil:
    return (value <= cut.threshold) | ((value != value) & cut.missing_left)
