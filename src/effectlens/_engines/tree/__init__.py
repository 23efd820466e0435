"""The tree engine. Importing any of its modules loads numba."""
