"""The cut-off, the held-out score and its baselines."""

# A required sensitivity is aimed at with this many standard errors to spare. With none, half of all models
# would fall short of it on new rows.
SENSITIVITY_MARGIN = 0.5
# Under a required sensitivity, a tree is made larger than its loss asks only to win this much specificity.
SPECIFICITY_SPARED = 0.1

# Copies that are under this share of the rows cannot move a score.
FEWEST_COPIES = 0.01
# Copies agree in their labels. Where more sets of equal rows than this do not, they are different people.
MOST_MIXED_COPIES = 0.25

# A fold's model then has four fifths of the rows, which is enough to be like the one that is saved.
SCORE_FOLDS = 5
# Folds are run until they hold this many rows, and this many of a rare event: an AUC is then good to 0.01.
ENOUGH_ROWS, ENOUGH_EVENTS = 5000, 500
# Each fold by time trains on what came before it, so more folds would only be thinner.
TIME_FOLDS = 3
# Fewer held-out rows than this say nothing, and more than this add nothing.
FEWEST_HELD_OUT, MOST_HELD_OUT = 10, 200_000
# Up to so many cells, the folds' models and the baselines are fitted side by side. Beyond, memory is dear,
# and one fit keeps the threads busy.
MOST_CELLS_SIDE_BY_SIDE = 2_000_000
# Two models are compared on at most so many of their training rows.
MOST_ROWS_COMPARED = 20_000

# A baseline sees a column of levels as an indicator for each of this many, which bounds its memory.
INDICATORS = 64
# Baselines learn from at most so many cells, which bounds their time, but never from fewer rows than this.
BASELINE_CELLS, FEWEST_BASELINE_ROWS = 4_000_000, 1000
# A baseline's one setting is chosen on at most so many rows, and by three folds under the second number.
MOST_ROWS_TUNED_ON, FEW_ROWS_TUNED_ON = 20_000, 1500
# The penalties that a linear model tries, in rows' worth, and the sizes that CART does.
PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
CART_SIZES = (4, 8, 16, 32, 64, 256, 1024)
# The usual advice for CART and boosting: a smaller leaf mostly holds noise.
BASELINE_LEAF = 20
# Boosting's leaves and rate: small steps suit noisy labels, and its usual ones suit clean tables.
BOOSTING_RATES = {5: 0.07, 20: 0.12}
# Boosting makes a tree for each class in each round, so many classes get fewer, longer steps. A large
# table, which runs fewer folds, gets up to three times these trees.
BOOSTED_TREES, MOST_ROUNDS, FEWEST_ROUNDS = 300, 100, 10
# A linear model that leads by so much, in AUC or in the share explained, shows many small effects.
CLEAR_LEAD = 0.01
