"""The tuned numbers that several layers share. Use one of these before adding another."""

# Multiples of a standard error: for a hint, for a finding, for the best of some, and for the best of many.
BEYOND_NOISE = 2.0
CLEAR_OF_NOISE = 3.0
BEYOND_PICKING = 4.0
BEYOND_DOUBT = 4.5
# Residuals are alike from this correlation.
ALIKE = 0.1

# The fewest rows: behind one value or coefficient, in a mean that is compared with another, and in any fit.
# A report shows nothing that rests on fewer than the first.
ROWS_FOR_VALUE = 5
ROWS_FOR_MEAN = 10
ROWS_FOR_FIT = 30
# The fewest that a budget must pay for: to average the model's answers, and to search among them.
ROWS_FOR_AVERAGE = 100
ROWS_FOR_SEARCH = 200

# Rows in a sample: for a choice or a rough figure, and for a fit whose numbers are shown.
SMALL_SAMPLE = 2000
LARGE_SAMPLE = 20_000

# Up to so many, each value of a column is taken on its own.
FEW_VALUES = 30
# From this many, levels or sets of tied rows are like clusters: a sample of those that there could be.
FEWEST_SETS = 15
# Of the pairs of rows that tie in one trait of some people, at least this share tie in another.
SAME_IN_A_TRAIT = 0.2
# A search or a flexible fit uses so many of the most telling columns.
SEARCHED_COLUMNS = 30
