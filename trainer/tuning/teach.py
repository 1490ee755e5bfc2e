"""Teachers, and denoising."""

# More synthetic rows cost time and hardly move the tree. Together they weigh five times the real ones.
SYNTHETIC_PER_ROW, SYNTHETIC_WEIGHT = 10, 5
# These bound the memory of the synthetic rows, and the time of the search for neighbours.
MOST_SYNTHETIC_CELLS, MOST_ROWS_MIXED = 20_000_000, 50_000
# Enough to fill the space between rows, and few enough to stay where rows really lie.
N_NEIGHBOURS = 20
# The network takes about so many steps on a table of any size, within these numbers of passes over it.
BATCH, MOST_BATCHES, FEWEST_EPOCHS, MOST_EPOCHS = 128, 4000, 5, 100

# Fewer rows cannot teach a smooth model. With more the labels are enough, and it would only cost time.
DENOISED_ROWS, MOST_CELLS_DENOISED = (50, 200_000), 10_000_000

# The additive member's stages: its ridge, in rows. Held-out loss is flat within a factor of five.
RIDGES = (3000, 600, 120, 24, 5)
# Each stage starts from the last, so a few steps bring each slope within a tenth of a standard error.
MOST_STEPS, SLOPE_LEFT = 15, 0.1
# The expected size of each kind of term: a slope by value and one by rank, a bend in each fifth, a level.
SLOPE_SCALE, BEND_SCALE, LEVEL_SCALE, N_BENDS = 0.7, 0.7, 1.5, 5
# The boosted member's stages: more trees, and their rate. A table that reaches the last has little noise.
ROUNDS = ((15, 0.1), (15, 0.1), (20, 0.1), (25, 0.12), (30, 0.15), (40, 0.2), (50, 0.2))
# A boosted tree has a tenth of the root of the rows as leaves, within these bounds.
LEAF_ROOT, BOOSTED_LEAVES = 10, (5, 20)
# Heavy regularisation, in rows; and the share of the columns that one tree sees, which also saves time.
STEP_RIDGE, LEAST_ROWS, COLUMN_SHARE = 30, 10, 0.4
# A stage that lowers the held-out loss by less than this share is the last.
LEAST_STAGE_GAIN = 0.002

# Where the outer 2% of a target, beyond four mean deviations, hold 30% of its variance, they are clipped.
TAIL_SHARE, LEAST_FENCE, LIGHT_TAILS = 0.02, 4.0, 0.7
# One outlier moves a leaf's mean little once the leaf has this many rows for each unit of kurtosis.
ROWS_PER_KURTOSIS = 0.5

# The plain trees that compete with the members. One that earns this share of the weight needs no help.
PLAIN_SIZES, MOST_TREE_SHARE = (2, 3, 4, 6, 8, 12, 16), 0.6
# Nor does one of the first so many sizes that explains this share of what the members do.
N_TINY_SIZES, TINY_SHARE = 2, 0.95
# Any tree earns about this share just by differing from the members, so only the rest goes to the labels.
FREE_TREE_SHARE = 0.2
# On few rows the weights are noisy, so they are shrunk to an even mix: each is expected within a third of it.
EVEN_SHRINKAGE = 8.0
# Gains in held-out log likelihood. Pure noise seldom reaches the first. At the second, real labels place a
# split about as well as the smooth model does, so they get half of the mix, or all of it under "auto".
LEAST_EVIDENCE, AMPLE_EVIDENCE = 3.0, 4000.0
# A few outliers can fake much evidence, so a member that learns from them must show this much more.
CLEAR_EVIDENCE = 20.0
# The smooth model is expected to miss a leaf's log odds by about a seventh, the root of one fiftieth.
# It never moves a leaf by more than so many of that leaf's own standard errors.
PRIOR_INFORMATION, MOST_SHIFT = 50.0, 1.5
# Denoised labels keep this share of the smoothing, about a row's worth, so that no probability is zero.
LEAST_SMOOTHING = 0.03

# The default teacher. Its members see a part of the columns, so that they err apart; boosting is kept short
# for time; and the network, which errs most on its own, has a smaller vote than the forest.
FOREST_COLUMN_SHARE, TEACHER_VOTES = 0.4, (2, 1, 1.5)
TEACHER_BOOSTING = {"max_iter": 60, "learning_rate": 0.15, "l2_regularization": 1, "max_features": 0.5}
