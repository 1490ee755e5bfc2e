"""Folds, the path and the choice of size."""

N_FOLDS = 5
# A big table holds out enough rows in fewer folds: two are run above the first size, one above the second.
ALL_FOLDS_UP_TO, TWO_FOLDS_UP_TO = 100_000, 500_000
# Rows that are worth this many need only two folds to choose a size.
AMPLE_ROWS = 3000
MOST_ROWS_HELD_OUT = 200_000
# A tree that is only to be compared need not quite converge; still less one that the next step works on.
TOLERANCE, STEP_TOLERANCE = 5e-3, 3e-2
# Held-out loss is flat near its least, so a finer grid of alpha costs time and finds nothing.
GRID_RATIO = 1.35
# Above so many leaves, nobody picks between sizes that differ by one.
EVERY_SIZE_UP_TO = 64
# TAO works between these multiples of the lambda that suits the greedy tree best. The rest are pruned.
TAO_FROM, TAO_TO = 0.4, 3.0
# Growth stops at this multiple of the best size so far, which shows what a larger tree would gain.
GROWN_PAST = 3
# A smaller tree is preferred while it is worse than the best by no more standard errors than this.
NOISE_ALLOWED = 0.5
# Denoised labels never punish a spare leaf, so each must win this much log likelihood.
LEAF_PENALTY = 0.2
# A page of rules. Denoised trees get half, since more would mostly copy the smooth model's fine detail.
READABLE_LEAVES = 32
# Past that, the first doubling of the leaves must win this share of a single leaf's loss, the second twice as
# much, and so on. A rising penalty makes the choice steadier than a level one.
DOUBLING_PENALTY = 0.005
# The final tree has a quarter more rows than a fold's, and so may have up to so many times the leaves.
SPARE_LEAVES = 1.12
# A tree that is less than this much larger is not worth a mention.
CLEARLY_LARGER = 1.5
# No reviewer accepts a rule that rests on fewer than five rows. A tiny table has one for each hundred.
LEAST_LEAF, ROWS_PER_LEAST_ROW = 5, 100
# However heavy the tails, there must be room for a tree.
MOST_LEAST_SHARE = 0.05
