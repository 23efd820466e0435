"""Shapley values of chosen rows."""
