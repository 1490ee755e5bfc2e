"""The constants of a scorecard's training. A gain is in log likelihood, and an effect is in scores."""

# More rows than this hardly move a boundary, so the search takes a sample.
MOST_ROWS = 50_000
# The smooth model holds so many columns. Those of a wider table are chosen in a few rounds.
MOST_COLUMNS, SCREENING_ROUNDS = 30, 3

# A number gets a cell for so many rows, within these bounds.
ROWS_PER_CELL, CELLS = 40, (8, 32)
# Rarer levels, and those past so many, are taken together.
LEAST_LEVEL_ROWS, MOST_LEVELS = 3, 255
# Each special code is a line of the card, and makes its tree two splits deeper.
MOST_SPECIAL_CODES = 20
# A cell is cut again where that gains this much. The cut may give up a little to be a rounder number.
CLEAR_JUMP, ROUNDING_LOSS, JUMP_RIDGE = 9.0, 1.0, 0.5

# The deviation of a term's effect is at first taken to be this, and is then sought between these.
FIRST_DEVIATION, EFFECT_DEVIATIONS = 0.3, (0.01, 3.0)
# How much of a number's effect is straight, gently bent and rough, in each shape that is considered.
SHAPES = ((1.0, 0.1, 0.0), (0.6, 0.6, 0.05), (0.3, 0.3, 1.0))
# One more shape is flat but for up to so many steps.
MOST_STEPS = 3
# A gentle bend spans about this share of the rows.
BEND_LENGTH = 0.25
# The prior deviation of a special or missing cell that clearly differs.
APART_DEVIATION = 3.0
# The priors adapt once steps are this short. The histograms are counted again after this much change.
MOST_SMOOTH_STEPS, NEAR_STEP, SMOOTH_DRIFT = 30, 0.25, 0.2

# A bin holds this share of the rows, within these bounds, and enough of them to expect a few events.
LEAST_SHARE_OF_ROWS, LEAST_ROWS, LEAST_EVENTS = 0.01, (30, 500), 3
# On a small table that is lowered to this share.
MOST_LEAST_SHARE = 0.1
# The most bins of a characteristic, and of each group of a pair.
MOST_BINS, MOST_RUN_BINS, MOST_GROUPS = 10, 8, 3
# A bin must bring the card this much nearer to the smooth model, and by this share of all that it explains.
LEAST_BIN_GAIN, BIN_SHARE = 0.15, 0.0005
# A term needs this much evidence. All together need more than noise has on average, and by this much.
LEAST_EVIDENCE, CHANCE_EVIDENCE, CARD_EVIDENCE = 0.25, 0.2, 4.0
# What else costs, in bins: a characteristic, each further digit of a boundary, and a turn of the points.
CHARACTERISTIC_BINS, DIGIT_COST, TURN_BINS = 1.0, 0.3, 1.0
# A bin between two others that has less than this share of the rows costs so many bins more.
THIN_SHARE, THIN_BINS = 0.04, 3.0
# A turn must also gain this much.
CLEAR_TURN = 2.0
# A characteristic whose points run against its own event rates must gain this much more.
CLEAR_REVERSAL = 8.0
# At each step so many terms are binned. The card first grows so many past its size.
TERMS_TRIED, SPARE_CHARACTERISTICS = 2, 2

# Pairs are sought among the weightiest columns, and not in one with very many levels or missing values.
MOST_PAIRED_COLUMNS, MOST_PAIRED_CELLS, MOST_MISSING = 16, 64, 0.25
# A ratio is of columns with more distinct values than this.
FEWEST_AMOUNTS = 12
# A ratio is first judged on so many rows and cells.
ROWS_SCREENED, ROUGH_CELLS = 10_000, 16
# About this share of a smooth effect is lost in a characteristic's few bins.
BINNING_LOSS = 0.05
# So many ratios, and so many pairs, go on to held-out rows, if they promise this share of the bar.
PAIRS_TRIED, PROMISE = 4, 0.6
# There it must gain this much more than chance, as much as so many bins, and so many standard errors.
CLEAR_PAIR, PAIR_BINS, PAIR_ERRORS = 4.5, 8.0, 2.0
# Two numbers give chance about so many tries as a ratio, and at most so many as a pair.
RATIO_CHOICES, PAIR_CHOICES = 2, 40
# The held-out rows are those of so many folds. The bar is for this `bivariate_cost`, and grows with it.
PAIR_FOLDS, USUAL_BIVARIATE_COST = 4, 1.25
# Any card may have so many pairs, and a long one may have one for so many characteristics.
PAIRS_ALLOWED, CHARACTERISTICS_PER_PAIR = 3, 4

# The prior deviation of a bin's effect, and of the effect of one standard deviation of total points.
BIN_DEVIATION, SLOPE_DEVIATION = 1.5, 5.0
# A bin of missing values or of a special code is neutral unless it has so many rows and gains so much, which
# chance does once in a hundred times.
LEAST_ROWS_APART, CLEAR_APART = 10, 3.3
# Newton's method ends at a step that is far less than a point. On log odds it diverges from steps of over 2.
MOST_NEWTON_STEPS, SETTLED_STEP, LONGEST_STEP, CURVATURE_DRIFT = 100, 2e-3, 1.5, 0.1
# Values without noise are taken to have this much, so that evidence stays finite.
LEAST_NOISE = 1e-6

# A regression's step is at most this fraction of its predictions' deviation: rounding then costs little.
STEPS_PER_SPREAD = 50
# Each point adds 1% to a rate, and 2% to a hazard. A link's level is kept to so many digits.
RATE_FACTOR, HAZARD_FACTOR, LINK_DIGITS = 1.01, 1.02, 6
# The search for few points starts from roundings that overspend the budget by these factors.
STRETCHES = (1.0, 1.25, 1.6)
