"""The thresholds of the checks and of the verdict. docs/checks.md explains each."""

# Refits draw this share of the rows, without replacement: a tree takes a repeated row for a second witness.
REFIT_SHARE = 0.632
# Fresh samples would differ this many times as much as those overlapping ones (the delete-d jackknife).
FRESH_SAMPLES = (REFIT_SHARE / (1 - REFIT_SHARE)) ** 0.5

# A share of PD's evaluations.
EXTRAPOLATION = 0.10

# Distances between two curves, as a share of the larger one's amplitude.
SLIGHT_DIFFERENCE = 0.03
DIFFERENCE = 0.20

# Multiples of a standard error.
BEYOND_NOISE = 2.0
CLEAR_OF_NOISE = 3.0
BEYOND_DOUBT = 4.5

# Amplitudes and contrasts, as a share of the predictions' standard deviation.
NEGLIGIBLE = 0.01
SMALL = 0.05
NOTICEABLE = 0.10
MATERIAL = 0.15
LARGE = 0.30
# A feature with no effect rises by less than this, with a standard error added.
RULED_OUT = 0.23

# The share of the variance of centred ICE that the mean leaves unexplained.
HETEROGENEITY = 0.4
FLAT_MEAN = 0.9

REVERSAL = 0.1
ROWS_PER_BIN = 10
RANK_MARGIN = 1.2

# The chances that a curve's size is within the tolerance, and that its direction is right.
SIZE_CONFIDENCE = 0.83
DIRECTION_CONFIDENCE = 0.975
# Correlations between the curve and what it is held against.
SAME_SHAPE = 0.85
SAME_DIRECTION = 0.6
