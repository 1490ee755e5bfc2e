/* The vector loops of the split search. Sixteen candidates are scored at once, one in each lane.
 *
 * A histogram is float[bins + 1][channels][LANES]; the last bin holds the rows with a missing value.
 * No loop depends on the vector width, and nothing is fused, so every instruction set gives the same bits.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { LANES = 16, MAX_CHANNELS = 32, MAX_BINS = 64, CHUNK = 128 };
enum Criterion { SIGNED, SQUARED, GINI, ENTROPY };

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(BITAO_NO_DISPATCH)
#define DISPATCHED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define DISPATCHED
#endif

#ifdef _MSC_VER
#define INLINED static __forceinline
#define VECTOR_LOOP
#else
#define INLINED static inline __attribute__((always_inline))
#define VECTOR_LOOP _Pragma("omp simd simdlen(16)")
#endif
#define EACH_LANE VECTOR_LOOP for (int lane = 0; lane < LANES; lane++)

/* A linear function of two columns. Columns are padded to a multiple of LANES. */
typedef struct { float x, y, offset; } Form;
typedef struct { const float *x, *y; Form u, v; } Lane;

/* Row i adds value[i] to its channel and, where there is a signal, signal[i] to channel 1. */
typedef struct {
    int n_rows, n_channels, criterion, has_missing;
    const int32_t *channel;
    const float *value, *signal;
    float total[MAX_CHANNELS], least_weight;
    /* Where the variance follows the mean, it is taken a third of the way to each side's: that gives the
     * deviance to third order, without a logarithm. */
    float skew;
} Targets;

INLINED float clamp(float value, float low, float high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

INLINED float at(Form form, float x, float y) { return form.x * x + form.y * y + form.offset; }

/* Bins are finest at zero and still reach both tails, so one pass both zooms and surveys. */
INLINED int line_bin(float u, int bins) {
    float half = 0.5f * (float)bins;
    return (int)clamp(half + half * u / (1.0f + fabsf(u)), 0.0f, (float)bins - 0.5f);
}

/* The value of u at which a bin starts: the inverse of line_bin. */
static inline double line_edge(double bin, int bins) {
    double share = 2.0 * bin / bins - 1.0;
    return fabs(share) >= 1.0 ? share * HUGE_VAL : share / (1.0 - fabs(share));
}

INLINED void fill(const Lane *lanes, const Targets *targets, int side, int is_grid, float *histogram) {
    const int bins = is_grid ? side * side : side, stride = targets->n_channels * LANES;
    const float top = (float)side - 0.5f;
    uint32_t slots[LANES][CHUNK];
    memset(histogram, 0, sizeof(float) * (size_t)(bins + 1) * (size_t)stride);
    for (int first = 0; first < targets->n_rows; first += CHUNK) {
        const int count = targets->n_rows - first < CHUNK ? targets->n_rows - first : CHUNK;
        for (int which = 0; which < LANES; which++) {
            const Lane form = lanes[which];
            for (int block = 0; block < count; block += LANES) {
                const float *x = form.x + first + block, *y = form.y + first + block;
                uint32_t *out = slots[which] + block;
                EACH_LANE {
                    float u = at(form.u, x[lane], y[lane]);
                    int bin = is_grid ? (int)clamp(u, 0.0f, top) * side +
                                            (int)clamp(at(form.v, x[lane], y[lane]), 0.0f, top)
                                      : line_bin(u, side);
                    out[lane] = (u == u ? bin : bins) * stride + which;
                }
            }
        }
        for (int row = 0; row < count; row++) {
            float *channel = histogram + targets->channel[first + row] * LANES;
            const float value = targets->value[first + row];
            if (targets->signal) {
                const float signal = targets->signal[first + row];
                for (int which = 0; which < LANES; which++) {
                    float *cell = channel + slots[which][row];
                    cell[0] += value;
                    cell[LANES] += signal;
                }
            } else {
                for (int which = 0; which < LANES; which++) channel[slots[which][row]] += value;
            }
        }
    }
}

/* For each lane, a histogram of u. */
DISPATCHED static void fill_lines(const Lane *lanes, const Targets *targets, int bins, float *histogram) {
    fill(lanes, targets, bins, 0, histogram);
}

/* For each lane, a side x side grid of (u, v). */
DISPATCHED static void fill_grids(const Lane *lanes, const Targets *targets, int side, float *grid) {
    fill(lanes, targets, side, 1, grid);
}

/* Sum a grid along parallel lines: cell (i, j) falls in bin along_u[i] + along_v[j]. */
DISPATCHED static void fold_grids(const float *grid, int side, int n_channels, const int *along_u,
                                  const int *along_v, int bins, float *histogram) {
    const int stride = n_channels * LANES;
    memset(histogram, 0, sizeof(float) * (size_t)bins * (size_t)stride);
    memcpy(histogram + bins * stride, grid + side * side * stride, sizeof(float) * (size_t)stride);
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++) {
            float *out = histogram + (along_u[i] + along_v[j]) * stride;
            for (int c = 0; c < n_channels; c++, out += LANES, grid += LANES) EACH_LANE out[lane] += grid[lane];
        }
}

/* x ln x to six digits, from the exponent and a short series for the rest. */
INLINED float x_log_x(float x) {
    union { float real; int32_t bits; } number;
    /* The floor of 1e-20 is set on the bits: a comparison of floats becomes a branch, and the loop scalar. */
    number.real = x;
    number.bits = number.bits > 0x1e3ce508 ? number.bits : 0x1e3ce508;
    x = number.real;
    int32_t exponent = (number.bits - 0x3f3504f3) >> 23;
    number.bits -= exponent * (1 << 23);
    float t = (number.real - 1.0f) / (number.real + 1.0f), square = t * t;
    return x * (0.69314718f * (float)exponent + t * (2.0f + square * (0.6666667f + 0.4f * square)));
}

/* Raise gains[bin] to the gain of cutting after that bin, with `start` already on the left. */
INLINED void score_cuts(const float *histogram, int bins, const Targets *targets, int criterion,
                        const float *start, const float *direction, float (*gains)[LANES]) {
    const int n_channels = criterion == SIGNED ? 1 : criterion == SQUARED ? 2 : targets->n_channels;
    const float *total = targets->total, least = targets->least_weight, skew = targets->skew;
    float left[MAX_CHANNELS][LANES], all = 0.0f, unsplit = 0.0f;
    for (int c = 0; c < n_channels; c++) {
        EACH_LANE left[c][lane] = start ? start[c * LANES + lane] : 0.0f;
        all += total[c];
        unsplit += criterion == ENTROPY ? x_log_x(total[c]) : total[c] * total[c];
    }
    if (criterion == SQUARED) all = total[0];
    unsplit = criterion == ENTROPY ? unsplit - x_log_x(all) : unsplit / all;
    for (int bin = 0; bin < bins - 1; bin++) {
        float weight[LANES], low[LANES], high[LANES];
        EACH_LANE weight[lane] = low[lane] = high[lane] = 0.0f;
        for (int c = 0; c < n_channels; c++, histogram += LANES) EACH_LANE {
            float here = left[c][lane] += histogram[lane], there = total[c] - here;
            weight[lane] += here;
            if (criterion == GINI) low[lane] += here * here, high[lane] += there * there;
            if (criterion == ENTROPY) low[lane] += x_log_x(here) + x_log_x(there);
        }
        EACH_LANE {
            float here = criterion == SQUARED ? left[0][lane] : weight[lane], there = all - here;
            float lean = criterion == SIGNED ? here - 0.5f * all : left[1][lane] - total[1] / all * here;
            float gain = criterion == SIGNED    ? fabsf(lean)
                         : criterion == SQUARED ? lean * lean * all / ((here + skew * lean) * (there - skew * lean))
                         : criterion == GINI    ? low[lane] / here + high[lane] / there - unsplit
                                                : low[lane] - x_log_x(here) - x_log_x(there) - unsplit;
            int allowed = (direction[lane] * lean <= 0.0f) & (gain > gains[bin][lane]);
            if (criterion != SIGNED) allowed &= (here > least) & (there > least);
            gains[bin][lane] = allowed ? gain : gains[bin][lane];
        }
    }
}

INLINED float or_else(float gain, float other) { return gain > 0.0f ? gain : other; }

/* For each lane, the best bin to cut after and its score, which is 0 if there is none.
 * A direction of 1 or -1 says that the high side must have the higher or lower risk; NaN bars the lane.
 * A share `blur` of a score comes from the neighbouring cuts, which favours wide margins over chance gains. */
DISPATCHED static void best_cuts(const float *histogram, int bins, const Targets *targets,
                                 const float *direction, float blur, float *best_score, int32_t *best_bin) {
    float padded[MAX_BINS + 4][LANES], (*gains)[LANES] = padded + 2;
    memset(padded, 0, sizeof(padded[0]) * (size_t)(bins + 4));
    for (int missing_left = 0; missing_left <= targets->has_missing; missing_left++) {
        const float *start = missing_left ? histogram + bins * targets->n_channels * LANES : NULL;
        switch (targets->criterion) {
        case SIGNED: score_cuts(histogram, bins, targets, SIGNED, start, direction, gains); break;
        case SQUARED: score_cuts(histogram, bins, targets, SQUARED, start, direction, gains); break;
        case GINI: score_cuts(histogram, bins, targets, GINI, start, direction, gains); break;
        default: score_cuts(histogram, bins, targets, ENTROPY, start, direction, gains);
        }
    }
    float best[LANES];
    int32_t where[LANES];
    EACH_LANE best[lane] = 0.0f, where[lane] = 0;
    for (int bin = 0; bin < bins - 1; bin++) EACH_LANE {
        const float own = gains[bin][lane];
        const float next = or_else(gains[bin - 1][lane], own) + or_else(gains[bin + 1][lane], own);
        const float beyond = or_else(gains[bin - 2][lane], own) + or_else(gains[bin + 2][lane], own);
        float score = (1.0f - blur) * own + blur * (0.3f * next + 0.2f * beyond);
        int better = (score > best[lane]) & (gains[bin][lane] > 0.0f);
        best[lane] = better ? score : best[lane];
        where[lane] = better ? bin : where[lane];
    }
    memcpy(best_score, best, sizeof best);
    memcpy(best_bin, where, sizeof where);
}

INLINED float sum_lanes(float *part) {
    for (int lane = 0; lane < 8; lane++) part[lane] += part[lane + 8];
    for (int lane = 0; lane < 4; lane++) part[lane] += part[lane + 4];
    return (part[0] + part[2]) + (part[1] + part[3]);
}

/* out[k] = x . columns[k], for columns of `length` values laid end to end. */
DISPATCHED static void dot_each(const float *x, const float *columns, int n_columns, int length, float *out) {
    /* Four at a time, since one running sum would wait on its own additions. */
    for (int k = 0; k < n_columns; k += 4) {
        const int last = n_columns - 1;
        const float *a = columns + (size_t)k * length;
        const float *b = k + 1 > last ? a : a + length, *c = k + 2 > last ? a : b + length;
        const float *d = k + 3 > last ? a : c + length;
        float part[4][LANES];
        EACH_LANE part[0][lane] = part[1][lane] = part[2][lane] = part[3][lane] = 0.0f;
        for (int block = 0; block < length; block += LANES) EACH_LANE {
            const float value = (x + block)[lane];
            part[0][lane] += value * (a + block)[lane];
            part[1][lane] += value * (b + block)[lane];
            part[2][lane] += value * (c + block)[lane];
            part[3][lane] += value * (d + block)[lane];
        }
        for (int i = 0; i < 4 && k + i <= last; i++) out[k + i] = sum_lanes(part[i]);
    }
}

/* Each value's bin among `bins`, or `bins` itself for a missing value. */
DISPATCHED static void bin_column(const float *x, int length, float mean, float deviation, int bins, uint8_t *out) {
    const float factor = 1.0f / deviation;
    for (int block = 0; block < length; block += LANES) EACH_LANE {
        float u = ((x + block)[lane] - mean) * factor;
        int bin = line_bin(clamp(u, -1e6f, 1e6f), bins);
        (out + block)[lane] = (uint8_t)(u == u ? bin : bins);
    }
}

typedef struct { float mean, deviation, low, high; } Spread;

/* A column's spread, with outliers clipped to `reach`; `out` gets it centred, with missing values as zero.
 * The padding must be NaN. */
DISPATCHED static Spread centre_column(const float *x, int length, float reach, float *out) {
    float sum[LANES] = {0}, count[LANES] = {0}, squares[LANES] = {0}, low[LANES], high[LANES];
    EACH_LANE low[lane] = reach, high[lane] = -reach;
    for (int block = 0; block < length; block += LANES) EACH_LANE {
        float value = (x + block)[lane];
        sum[lane] += value == value ? clamp(value, -reach, reach) : 0.0f;
        count[lane] += value == value ? 1.0f : 0.0f;
        low[lane] = value < low[lane] ? value : low[lane];
        high[lane] = value > high[lane] ? value : high[lane];
    }
    const float present = clamp(sum_lanes(count), 1.0f, 1e30f), mean = sum_lanes(sum) / present;
    for (int block = 0; block < length; block += LANES) EACH_LANE {
        float value = (x + block)[lane], centred = value == value ? clamp(value, -reach, reach) - mean : 0.0f;
        (out + block)[lane] = centred;
        squares[lane] += centred * centred;
    }
    Spread spread = {mean, sqrtf(sum_lanes(squares) / present), low[0], high[0]};
    for (int lane = 1; lane < LANES; lane++) {
        spread.low = low[lane] < spread.low ? low[lane] : spread.low;
        spread.high = high[lane] > spread.high ? high[lane] : spread.high;
    }
    return spread;
}
