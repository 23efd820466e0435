"""Small boosted trees that find what a smooth fit leaves behind. Importing its modules loads numba."""
