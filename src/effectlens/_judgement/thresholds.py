"""Every threshold of the checks and of the verdict. Tune them with benchmarks/calibration.py."""

# Refits draw this share of the rows, without replacement: a tree takes a repeated row for a second witness.
REFIT_SHARE = 0.632
# Fresh samples would differ this many times as much as those overlapping ones (the delete-d jackknife).
FRESH_SAMPLES = (REFIT_SHARE / (1 - REFIT_SHARE)) ** 0.5

# The level of a test that is as strict as CLEAR_OF_NOISE.
SURE = 0.997

# Effects, as a share of the predictions' standard deviation.
NEGLIGIBLE = 0.01
SMALL = 0.05
NOTICEABLE = 0.10
MATERIAL = 0.15
LARGE = 0.30
# A feature with no effect rises by less than this, with a standard error added.
RULED_OUT = 0.2

# One effect as a share of another: beside which it is hardly there, and from which the two differ.
FRACTION = 0.1
DIFFERENCE = 0.2
# One half of a curve is steeper than the other from this many times its slope.
STEEPER = 1.4

# The share of PD's evaluations that may lie off the data.
EXTRAPOLATION = 0.10
# Shares of the rows' effects that their mean leaves unexplained: much, and nearly all.
HETEROGENEITY = 0.4
FLAT_MEAN = 0.9

# The chance that a curve's size is within the tolerance.
SIZE_CONFIDENCE = 0.83
# Correlations between the curve and what it is held against.
SAME_SHAPE = 0.85
SAME_DIRECTION = 0.6
# Of the tolerance: a model's number that is this near the data's estimate agrees with it.
NEAR = 0.75
