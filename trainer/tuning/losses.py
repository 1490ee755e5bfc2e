"""How far a leaf is shrunk towards its parent. What differs by loss is in `bitao.trainer.losses`."""

# The shrinkage is halved by this much evidence that a node differs: about what a search finds in pure noise.
HALF_DEVIANCE = 15.0
# A mean's t has heavier tails than a deviance, so it must show more.
HALF_T_SQUARED = 60.0
# From this deviance, one chance in 50,000, a node's probability stays within its own rows' 95% interval.
CLEAR_DEVIANCE = 18.0
# No probability or rate may reach zero, so this share of the shrinkage always stays.
LEAST_SHRINKAGE = 0.05
# But a rate is never raised by more than so many of its own standard errors, on the log scale.
MOST_RATE_ERRORS = 3.0
# A leaf's exposure must be enough to expect so many events, which fix a rate to within about a third.
LEAST_EVENTS = 10.0
# But never more than this share of all the exposure, or a table with few events could not be split.
MOST_LEAST_SHARE = 0.05
# A survival tree's baseline and leaves are fitted in turn so many times. Each time halves what is left.
BASELINE_ROUNDS = 12
# The least exposure of a row followed to an event, beside the mean. The very first events would otherwise
# have rates in the thousands, and make all the evidence look like noise.
LEAST_HAZARD = 0.05
# A leaf's probability or class is never further from its own rows than so many standard errors.
CHANCE_ERRORS = 1.7
# The strengths of shrinkage that held-out rows choose from, for many classes; and the one used without them.
CLASS_SHRINKAGES, USUAL_CLASS_SHRINKAGE = (0.1, 0.2, 0.35, 0.6, 1.0, 1.7, 3.0, 5.0, 9.0), 0.6
# The root's share of what a node is shrunk towards.
ROOT_SHARE = 0.1
# With synthetic rows a tree fits its real ones less closely than the folds' trees do, and needs this share.
SYNTHETIC_SHRINKAGE = 0.7
