# One small tree of the smooth model's gradient boosting, on columns of bins. Bin 0 holds the missing values.

cdef enum:
    BOOST_BINS = 64

cdef struct GradientPair:
    float gradient, curvature

cdef struct BoostedLeaf:
    int start, end, feature
    uint64_t left_bins
    double gain, gradient, curvature, left_gradient, left_curvature
    double low, high  # The steps that the monotone constraints leave open.


cdef class Booster:
    """Grows trees best leaf first. `has_order` and `directions` have an entry for each column."""

    cdef const uint8_t[:, ::1] bins
    cdef const uint8_t[::1] has_order
    cdef const int8_t[::1] directions
    cdef int max_leaves
    cdef double ridge, least_curvature
    cdef vector[GradientPair] pairs, histograms
    cdef vector[int32_t] rows, spare, columns

    def __init__(self, bins, has_order, directions, max_leaves, ridge, least_curvature):
        self.bins, self.has_order, self.directions = bins, has_order, directions
        self.max_leaves, self.ridge, self.least_curvature = max_leaves, ridge, least_curvature
        self.pairs.resize(len(bins))
        self.rows.resize(len(bins))
        self.spare.resize(len(bins))

    def add_tree(self, const double[::1] gradient, const double[::1] curvature, const int64_t[::1] columns,
                 double rate, double[::1] score):
        """Fit a tree on these columns, and add `rate` times its Newton step to every row's score."""
        cdef vector[BoostedLeaf] leaves = vector[BoostedLeaf](1)
        cdef BoostedLeaf* leaf = &leaves[0]
        cdef int i, index, best, n = self.bins.shape[0]
        with nogil:
            self.columns.assign(&columns[0], &columns[0] + columns.shape[0])
            self.histograms.resize(self.max_leaves * self.columns.size() * BOOST_BINS)
            leaf.end, leaf.low, leaf.high = n, -INFINITY, INFINITY
            for i in range(n):
                self.rows[i] = i
                self.pairs[i] = GradientPair(gradient[i], curvature[i])
                leaf.gradient += gradient[i]
                leaf.curvature += curvature[i]
            self.fill(leaf, 0)
            self.search(leaf, 0)
            while <int>leaves.size() < self.max_leaves:
                best = 0
                for index in range(<int>leaves.size()):
                    best = index if leaves[index].gain > leaves[best].gain else best
                if leaves[best].gain <= 0:
                    break
                leaves.push_back(leaves[best])
                self.divide(leaves.data(), best, leaves.size() - 1)
            for index in range(<int>leaves.size()):
                leaf = &leaves[index]
                leaf.gain = rate * self.step(leaf, leaf.gradient, leaf.curvature)
                for i in range(leaf.start, leaf.end):
                    score[self.rows[i]] += leaf.gain

    cdef inline double step(self, const BoostedLeaf* leaf, double gradient, double curvature) noexcept nogil:
        return min(max(gradient / (curvature + self.ridge), leaf.low), leaf.high)

    cdef inline GradientPair* histogram(self, int index) noexcept nogil:
        return &self.histograms[index * self.columns.size() * BOOST_BINS]

    cdef void fill(self, const BoostedLeaf* leaf, int index) noexcept nogil:
        cdef GradientPair* histogram = self.histogram(index)
        cdef GradientPair* cell
        cdef GradientPair own
        cdef const uint8_t* row
        cdef const int32_t* columns = self.columns.data()
        cdef int i, k, n_columns = self.columns.size()
        memset(histogram, 0, n_columns * BOOST_BINS * sizeof(GradientPair))
        for i in range(leaf.start, leaf.end):
            own, row = self.pairs[self.rows[i]], &self.bins[self.rows[i], 0]
            if own.curvature:
                for k in range(n_columns):
                    cell = &histogram[k * BOOST_BINS + row[columns[k]]]
                    cell.gradient += own.gradient
                    cell.curvature += own.curvature

    cdef void search(self, BoostedLeaf* leaf, int index) noexcept nogil:
        """Numbers are cut in order, with missing values on either side; levels in the order of their means."""
        cdef Keyed order[BOOST_BINS]
        cdef const GradientPair* cells
        cdef GradientPair cell
        cdef int k, b, n, feature
        leaf.gain = 0
        for k in range(<int>self.columns.size() * (leaf.curvature >= 2 * self.least_curvature)):
            cells, feature, n = self.histogram(index) + k * BOOST_BINS, self.columns[k], 0
            for b in range(BOOST_BINS):
                order[n].second = b
                n += cells[b].curvature > 1e-5 * leaf.curvature  # Subtraction leaves rounding errors in empty bins.
            if not self.has_order[feature]:
                for b in range(n):
                    cell = cells[order[b].second]
                    order[b].first = cell.gradient / (cell.curvature + self.ridge)
                sort(&order[0], &order[0] + n)
            self.cut(leaf, feature, cells, order, n - 1)
            if self.has_order[feature] and n > 2 and order[0].second == 0:
                self.cut(leaf, feature, cells, order + 1, n - 2)

    cdef void cut(self, BoostedLeaf* leaf, int feature, const GradientPair* cells, const Keyed* order,
                  int n_cuts) noexcept nogil:
        cdef double left = 0, here = 0, right, there, gain
        cdef double whole = leaf.gradient * leaf.gradient / (leaf.curvature + self.ridge)
        cdef uint64_t taken = 0
        cdef int i, b
        for i in range(n_cuts):
            b = order[i].second
            left += cells[b].gradient
            here += cells[b].curvature
            taken |= (<uint64_t>1) << b
            right, there = leaf.gradient - left, leaf.curvature - here
            if min(here, there) < self.least_curvature:
                continue
            gain = (left * left * (there + self.ridge) + right * right * (here + self.ridge)) / (
                (here + self.ridge) * (there + self.ridge)) - whole
            if gain > leaf.gain and self.directions[feature] * (
                    self.step(leaf, right, there) - self.step(leaf, left, here)) >= 0:
                leaf.gain, leaf.feature, leaf.left_gradient, leaf.left_curvature = gain, feature, left, here
                # Bins that are empty here keep their place in the order.
                leaf.left_bins = taken | self.has_order[feature] * (((<uint64_t>1) << b) - 1) & ~(<uint64_t>1)

    cdef void divide(self, BoostedLeaf* leaves, int old, int new) noexcept nogil:
        """Split a leaf, given a copy of it. The smaller part becomes `new`, and alone is counted afresh."""
        cdef BoostedLeaf left = leaves[old], right = leaves[old]
        cdef int i, n_left = 0, direction = self.directions[left.feature]
        cdef int32_t* rows = &self.rows[left.start]
        cdef int32_t* spare = self.spare.data()
        cdef int32_t row
        cdef double middle
        for i in range(left.end - left.start):
            row = rows[i]
            rows[n_left] = spare[i - n_left] = row
            n_left += (left.left_bins >> self.bins[row, left.feature]) & 1
        memcpy(rows + n_left, spare, (left.end - left.start - n_left) * sizeof(int32_t))
        left.end = right.start = left.start + n_left
        left.gradient, left.curvature = left.left_gradient, left.left_curvature
        right.gradient -= left.gradient
        right.curvature -= left.curvature
        middle = 0.5 * (self.step(&left, left.gradient, left.curvature)
                        + self.step(&right, right.gradient, right.curvature))
        if direction > 0:
            left.high = right.low = middle
        elif direction < 0:
            left.low = right.high = middle
        leaves[new] = left if 2 * n_left < right.end - left.start else right
        leaves[old] = right if 2 * n_left < right.end - left.start else left
        if new + 1 == self.max_leaves:
            return
        self.fill(&leaves[new], new)
        cdef GradientPair* larger = self.histogram(old)
        cdef const GradientPair* smaller = self.histogram(new)
        for i in range(<int>self.columns.size() * BOOST_BINS):
            larger[i].gradient -= smaller[i].gradient
            larger[i].curvature -= smaller[i].curvature
        self.search(&leaves[old], old)
        self.search(&leaves[new], new)
