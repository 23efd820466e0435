"""The thresholds of the checks and of the verdict. docs/checks.md explains each."""

# Refits draw this share of the rows, without replacement: a tree takes a repeated row for a second witness.
REFIT_SHARE = 0.632
# Fresh samples would differ this many times as much as those overlapping ones (the delete-d jackknife).
FRESH_SAMPLES = (REFIT_SHARE / (1 - REFIT_SHARE)) ** 0.5

# With fewer rows, or fewer of the rarer class, there is no reference. With fewer rows, neither dependence
# nor sampling error can be measured well enough to vouch for a size.
FEWEST_ROWS = 30
FEWEST_EVENTS = 10

# Shares of the feature's variance, and of PD's evaluations.
DEPENDENCE = 0.25
EXTRAPOLATION = 0.10
# From here on, the partners at least double the error of a feature's reference.
NEAR_DUPLICATE = 0.75

# Distances between two curves, as a share of the larger one's amplitude.
SLIGHT_DIFFERENCE = 0.03
DIFFERENCE = 0.20

# Multiples of a standard error.
BEYOND_NOISE = 2.0
CLEAR_OF_NOISE = 3.0
BEYOND_DOUBT = 4.5
# A flexible model's curve for a useless feature is up to this many times the smooth reference's error.
FITTED_NOISE = 8.0

# Amplitudes, as a share of the predictions' standard deviation.
NEGLIGIBLE = 0.01
SMALL = 0.05
WORTH_TESTING = 0.06
NOTICEABLE = 0.10
MATERIAL = 0.15
LARGE = 0.30

# The share of the variance of centred ICE that the mean leaves unexplained.
HETEROGENEITY = 0.4
FLAT_MEAN = 0.9

REVERSAL = 0.1
ROWS_PER_BIN = 10
RANK_MARGIN = 1.2

# A curve is reliable when its size is this close to the truth, with this probability.
SIZE_TOLERANCE = 0.20
SIZE_CONFIDENCE = 0.8
DIRECTION_CONFIDENCE = 0.975
# Correlations between the curve and what it is held against.
SMOOTH_MATCH = 0.97
SAME_SHAPE = 0.85
SAME_DIRECTION = 0.6
