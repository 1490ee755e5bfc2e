"""The constants of a scorecard's search. A gain is a fall in loss, and noise a row's variance."""

# The penalty on each split's squared effect. For log odds it is a normal prior with a deviation of 1.
RIDGE = 0.5
# In log odds. Newton's method on log loss diverges from steps of over about 2.
LONGEST_STEP = 1.5
# Two splits whose sides correlate more than this say nearly the same thing.
ALIKE = 0.95

# A split must gain so many times the variance of what is left over: about the best that noise offers.
CHANCE_GAIN = 14.0
# Denoised labels leave little over, so it must also gain this share of a real label's noise.
LEAST_WORTH = 0.5
# And this share of the whole loss, so that a huge table gets no split that moves nothing.
LEAST_SHARE = 1e-4
# However cheap splits are, a pair pays `bivariate_cost - 1` times this much noise. At 8 there were two fifths
# fewer pairs than at 0, and 0.003 less held-out AUC.
PAIR_EVIDENCE = 2.0
# A line of the table must hold this share of the rows, or this many, for its points to mean something.
LEAST_SHARE_OF_ROWS, MOST_LEAST_ROWS = 0.01, 50

# At each step so many trees are asked for splits, and so many of their proposals get a joint fit. Asking
# eight for ten took a quarter longer, and did no better on held-out rows.
TREES_ASKED, OFFERS_TRIED = 2, 4
# TAO sees each split at this share of its penalty, so that dropping one is left to the joint fit.
TAO_PENALTY = 0.5
# Each round replaces about this share of the splits. One round in so many overgrows, and the others thin.
SPARE_SHARE, OVERGROW_EVERY = 0.35, 3
# The rounds end when so many in a row gain less than so much noise. Noisy tables thus get few.
MOST_ROUNDS, IDLE_ROUNDS, CLEAR_GAIN = 24, 5, 10.0
# More rows than this hardly move a threshold, and every split has a column of them in memory.
MOST_ROWS = 50_000

# A regression's step is at most this fraction of its predictions' deviation: rounding then costs little.
STEPS_PER_SPREAD = 50

# The prior deviation of a bin's effect, and of the effect of one standard deviation of total points.
BIN_DEVIATION, SLOPE_DEVIATION = 1.5, 5.0
# A bin of missing values or of a special code is neutral unless it has so many rows and gains so much log
# likelihood, which chance does once in a hundred times.
LEAST_ROWS_APART, CLEAR_APART = 10, 3.3
# Newton's method ends at a step that is far less than a point.
MOST_NEWTON_STEPS, SETTLED_STEP, CURVATURE_DRIFT = 100, 2e-3, 0.1
# Values without noise are taken to have this much, so that evidence stays finite.
LEAST_NOISE = 1e-6
# Each point adds 1% to a rate, and 2% to a hazard. A link's level is kept to so many digits.
RATE_FACTOR, HAZARD_FACTOR, LINK_DIGITS = 1.01, 1.02, 6
# The search for few points starts from roundings that overspend the budget by these factors.
STRETCHES = (1.0, 1.25, 1.6)
