"""Exact interventional Shapley values of a sum of trees.

For a leaf, a row's *pattern* is the set of the path's players whose conditions it fails. A row and a
background row can be mixed to reach the leaf only if their patterns share no player, and then the sizes of
the two patterns decide each player's share of the leaf's value.
"""
