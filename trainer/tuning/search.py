"""Growth, TAO, restarts and the search at one node. The kernels read their constants when imported."""

from typing import NamedTuple

# Leaves that gain this share of the best one's gain are split along with it, so that threads have work.
WAVE_SHARE = 0.3
# Growing past the cap lets pruning keep a weak split for the sake of the strong ones below it.
OVERGROWTH = 3
# Growth in stages starts at the largest tree that most users want.
FIRST_STAGE = 36
# TAO converges in a handful of passes; this only stops a cycle.
MAX_PASSES = 100
# A pair has many more ways to fit noise, so in growth it must beat one feature by so many units of noise.
PAIR_MARGIN = 5.0
# At lambda 0 any pair is free, but whoever costs one at so many single splits wants none.
PROHIBITIVE_COST = 1000.0

# Fresh starts, and how many of the best go on to rounds of regrowth. Even numbers keep two threads busy.
N_STARTS, N_CHAINS = 8, 2
# On noisy labels many trees are about equally good, and more starts than these gain little on held-out rows.
NOISY_STARTS = 4
# With classes, more rounds lower only the training loss. A regression's held-out error keeps following it.
CLASS_ROUNDS, VALUE_ROUNDS = 2, 14
# A restart keeps each pair with this chance squared: few enough to force another tree.
KEPT_SHARE = 0.55
# A restart grows to the first multiple of its leaves, and has a pass at the second. Larger cost time only.
REGROWTH, FIRST_CUT = 1.5, 1.25
# Its TAO stops once a pass gains less than this share: the winner converges afterwards.
RESTART_TOLERANCE = 2e-2
# On denoised labels or synthetic rows the last passes only move a row or two, to no held-out gain.
FINAL_TOLERANCE = 2e-3
# Larger tables and trees get fewer attempts, in proportion: there one costs more and changes less.
FULL_EFFORT_ROWS, FULL_EFFORT_LEAVES = 25_000, 32


class Effort(NamedTuple):
    """How hard one node is searched."""

    rows: int  # A larger node is searched on a weighted sample. TAO still judges each change on all rows.
    sample: int  # Pairs are screened on so many rows, and a sixteenth of the node's.
    features: int  # The leaders of the histograms that get an exact threshold.
    batches: int  # The most batches of 16 pairs that are screened,
    batches_per_root: float  # and how many a node earns for the square root of its rows.
    lines: int  # The lines that are refined,
    turns: int  # in so many rounds of ever smaller angles.
    crosstabs: int  # The pairs with levels that are screened,
    groupings: int  # and those of them that are grouped into cases on all rows.
    drift: float  # TAO searches a node again once its rows' preferences have moved by this share.


# More than this no longer moves a line.
CAREFUL = Effort(65536, 600, 3, 12, 0.7, 8, 4, 40, 3, 0.0)
# Enough to tell a good tree from a poor one. The winner is then searched with care.
ROUGH = Effort(2048, 300, 2, 4, 0.3, 4, 3, 24, 2, 0.05)
# A teacher's many rows place a line more finely than a rough search can.
TAUGHT = Effort(8192, 600, 2, 8, 0.5, 8, 4, 24, 2, 0.03)
# A wide table's sample has fewer rows, to bound each thread's memory.
MOST_CELLS_SEARCHED = 1 << 23
# So many columns, the best alone, are paired with every other. The rest are paired only where they correlate
# by this chi-squared, or a wide table's time would grow as the square of its columns.
LEADING_COLUMNS, CORRELATION_EVIDENCE = 64, 16.0
# Cases and their thresholds adapt to each other, so their chance gain is this multiple of each level's own.
CASES_CHANCE = 1.3
# In TAO, cases on a new pair must gain as much as so many average rows: a few that all agree prove little.
CASES_MARGIN = 2.0
# A third case is more to read, so it must add this share of what the second did.
THIRD_CASE_SHARE = 0.25
# Up to here, sorting every row is cheaper than trusting a histogram.
ROWS_SORTED_WHOLE = 32
# Values beyond so many robust deviations are clipped, so that they cannot set a column's scale.
OUTLIER_REACH = 5.0
# The share of a cut's score that comes from its neighbours. A line's angle can fit noise too.
COLUMN_BLUR, LINE_BLUR = 0.15, 0.8

# A line gives way to the ratio of its two features, if that gains as much to within this share.
RATIO_SHARE = 0.01
# On the real labels, a free line or a case's own threshold must save this log likelihood over a plainer
# split. That is about three standard errors.
REAL_EVIDENCE = 4.5
# Noisy labels seldom show so much of a true difference between cases. There a threshold needs the one unit
# that Akaike's criterion asks of a number; and some on the denoised labels, so that luck alone keeps none.
NOISY_CASE_EVIDENCE, DENOISED_CASE_EVIDENCE = 1.0, 0.5

# Rounding may move a line across about so many times n^(2/3) of a node's n rows: they place it no better.
ROUNDING_BAND = 1.0
# It may raise a node's loss by so many standard errors, up to this share of what the node gets wrong already,
ROUNDING_ERRORS, ROUNDING_REGRET = 1.5, 0.02
# and all nodes together by this share of the tree's loss, which no held-out figure would show.
ROUNDING_SLACK = 0.001
# Denoised labels place a threshold more finely than real ones could, so it may cost this log likelihood.
ROUNDING_EVIDENCE = 0.3
# People think in ratios, so one is worth so many times a round number's loss, and a move of so many bands.
RATIO_LENIENCY, RATIO_BANDS = 1.5, 3.0
# On denoised labels it may cost so much log likelihood: a smooth model bends a true ratio by about that.
RATIO_EVIDENCE = 3.0

# A stand-in imitates its split on about so many of the node's rows: in the search, and in the end.
IMITATED_ROWS, FINAL_IMITATED_ROWS = 512, 4096
# A shorter or more typical stand-in may imitate worse than the best by so many standard errors.
STAND_IN_ERRORS = 0.5
# Missing values get a side of their own only if so many real rows gain by it, and by so many standard errors.
LEAST_MISSING_ROWS, MISSING_ERRORS = 10, 2.0
# In growth, a split on whether a value is missing must gain so many units of noise: three standard errors.
MISSING_MARGIN = 4.5
# A feature whose missing values have a side must also count by its values, or the split would hide what it
# is about: by so many standard errors and, in a pair, by this share of what the missing values gain.
VALUE_ERRORS, VALUE_SHARE = 1.0, 0.25
