"""Fitting a mean to rows: broken lines, products and small trees. Importing its modules loads numba."""
