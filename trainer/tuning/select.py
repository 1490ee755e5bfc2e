"""Folds, the path and the choice of size."""

N_FOLDS = 5
# A big table holds out enough rows in fewer folds: two are run above the first size, one above the second.
ALL_FOLDS_UP_TO, TWO_FOLDS_UP_TO = 100_000, 500_000
# Rows that are worth the first number need only two folds to choose a size, and from the second only one.
AMPLE_ROWS, ONE_FOLD_ROWS = 3000, 25_000
MOST_ROWS_HELD_OUT = 200_000
# A tree that is only to be compared need not quite converge; still less one that the next step works on.
TOLERANCE, STEP_TOLERANCE = 5e-3, 3e-2
# Held-out loss is flat near its least, so a finer grid of alpha costs time and finds nothing.
GRID_RATIO = 1.35
# Above so many leaves, nobody picks between sizes that differ by one.
EVERY_SIZE_UP_TO = 64
# In a fold of the path, TAO starts at this multiple of the lambda that suits the greedy tree best.
TAO_FROM = 0.7
# Growth stops at this multiple of the best size so far, which shows what a larger tree would gain.
GROWN_PAST = 2
# A smaller tree is preferred while it is worse than the best by no more standard errors than this.
NOISE_ALLOWED = 0.5
# Denoised labels never punish a spare leaf, so each must win this much log likelihood.
# Noisy labels explain so little that the first figure would cut a small table's tree short.
LEAF_PENALTY, NOISY_LEAF_PENALTY = 0.5, 0.2
# The standard error of a held-out loss is taken as on at most so many rows: less is not worth reading.
MOST_ROWS_COMPARED = 5000
# The losses are smoothed over about this much of the log of the size: not at all up to the first number of
# leaves, and fully from the second.
SMOOTHING_WIDTH, SMOOTHED_LEAVES = 0.45, (4, 14)
# On clean labels leaves are cheap beside the errors that they save, so only this share of it is forgone.
# On few rows the error is large, so it is also at most this share of what the best tree gains.
CLEAN_ERRORS, MOST_GAIN_FORGONE = 0.45, 0.01
# On noisy labels the nth leaf stays if it adds n times this share of what the best tree gains: at the 14th,
# under 0.001 of AUC. A rising bar keeps the size steady where the held-out loss is nearly flat.
LEAF_SHARE = 0.00031
# A page of rules. Denoised trees get half, since more would mostly copy the smooth model's fine detail.
# A leaf names one class, so many classes need more.
READABLE_LEAVES, LEAVES_PER_CLASS = 32, 6
# Past that, the first doubling of the leaves must win this share of a single leaf's loss, the second twice as
# much, and so on. Otherwise a huge clean table would get a huge tree.
DOUBLING_PENALTY = 0.005
# The folds have no synthetic rows. With those that give margins, or with a teacher's, a tree can support so
# many times their leaves.
MARGIN_LEAVES, TAUGHT_LEAVES = 1.2, 3.5
# Few rows justify few leaves by themselves, and that is where a teacher helps most.
FEWEST_TAUGHT_LEAVES = 16
# To choose the shrinkage alone, folds are run until they hold out so many rows.
SHRINKAGE_ROWS = 500
# A tree that is less than this much larger is not worth a mention.
CLEARLY_LARGER = 1.5
# No reviewer accepts a rule that rests on fewer than five rows. A tiny table has one for each hundred.
LEAST_LEAF, ROWS_PER_LEAST_ROW = 5, 100
# Where labels are noisy, it takes this many.
LEAST_NOISY_LEAF = 20
# However heavy the tails, there must be room for a tree.
MOST_LEAST_SHARE = 0.05
# On noisy labels a second feature buys little, so its part of `bivariate_cost` counts so many times.
NOISY_PAIR_FACTOR = 1.3
# A tree of a chosen size is fitted at this share of the gain of its weakest split: one that only just pays
# would be lost to any small change. Under a cap with no penalty, the share is only enough to break ties.
CHOSEN_SIZE_PENALTY, CAPPED_PENALTY = 0.4, 0.02
# A free line, such as `assets < 13*amount - 12000`, is the hardest split to read, and the one most able to
# fit noise. It must win this much log likelihood over any other split; more where the labels are noisy.
LINE_EVIDENCE, NOISY_LINE_EVIDENCE = 2.0, 6.0
# Except between clean classes, it must also win this share of what a split is worth,
# since on many rows any small effect is evidence.
LINE_SPLITS = 0.5
# For such a trade, a unit of log likelihood is at most this share of all that the smooth model explains.
MOST_UNIT_SHARE = 0.005
# A leaf is split once more if flagging it passes a required sensitivity by this much.
MOST_OVERSHOOT = 0.05
