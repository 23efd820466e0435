"""One file per curve: partial sums per block, then one finish."""
