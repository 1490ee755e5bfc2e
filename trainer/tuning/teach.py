"""Teachers, and denoising."""

# More synthetic rows for each real one hardly move the tree: for margins, and with a teacher.
MOST_MARGIN_PER_ROW, MOST_TAUGHT_PER_ROW = 25, 100
# Their values and their classes' votes are at most so many cells, which bounds their memory.
MOST_SYNTHETIC_CELLS = 20_000_000
# A teacher labels so many for each real row, within these numbers in all, and each weighs this much.
TAUGHT_PER_ROW, TAUGHT_ROWS, SYNTHETIC_WEIGHT = 16, (100_000, 500_000), 0.7
# Enough to fill the space between rows, and few enough to stay where rows really lie; and the block of rows
# in which they are sought.
N_NEIGHBOURS, BLOCK_ROWS = 16, 300
# Each number is scattered by this share of its distance to the neighbour's.
SCATTER = 0.5
# The vote of a row's source, beside the forest's 1. A class that leads by less than this teaches nothing.
OWN_VOTE, LEAST_LEAD = 0.3, 0.1

# Margins: rows are added until a leaf has so many, within these numbers in all. Fewer would save no time.
ROWS_PER_LEAF, FEWEST_MARGIN_ROWS, MOST_MARGIN_ROWS = 300, 18_000, 40_000
# None are added past so many real rows a leaf: for two classes, and for many, which have more borders.
AMPLE_PER_LEAF = 150, 500
# A tree smaller than this may be the whole truth, which a forest would only blur.
FEWEST_MARGIN_LEAVES = 7
# The forest's trees, and the columns that each split tries: a share, so that they err apart.
MARGIN_TREES, FOREST_COLUMN_SHARE, MOST_FOREST_COLUMNS = 16, 0.4, 16
# Log loss alone hardly rewards moving a row to its own class, so the search adds this much for an error.
ERROR_WEIGHT = 5.0
# Two classes are noisy where a smooth model expects this share of a single leaf's errors; or, since a small
# tree makes more, where one of so many leaves makes the second share.
NOISY_EXPECTED_ERRORS, NOISE_PROBE_LEAVES, NOISY_TREE_ERRORS = 0.33, 10, 0.55
# Values are noisy where a smooth model explains less than this share of a single leaf's loss.
NOISY_EXPLAINED = 0.35

# The network takes about so many steps on a table of any size, within these numbers of passes over it.
MOST_BATCHES, FEWEST_EPOCHS, MOST_EPOCHS = 900, 3, 25
# A pass has about so many batches, within these sizes: a step costs nearly the same for any of them.
BATCHES_PER_EPOCH, BATCH_ROWS = 32, (32, 256)
# Its steps are long, and its weights are averaged over this last share of the passes.
LEARNING_RATE, AVERAGED_SHARE = 1e-2, 0.3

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

# Our teacher of classes: its forest's trees, and the network's vote beside the forest's 1.
TEACHER_TREES, NETWORK_VOTE = 48, 1.5
# Our teacher of probabilities and values, whose leaves need several rows. It is kept small for time.
TEACHER_FOREST = {"n_estimators": 32, "max_features": FOREST_COLUMN_SHARE, "min_samples_leaf": 3}
TEACHER_BOOSTING = {
    "max_iter": 60,
    "learning_rate": 0.15,
    "l2_regularization": 1,
    "max_features": 0.5,
    "early_stopping": False,
}
