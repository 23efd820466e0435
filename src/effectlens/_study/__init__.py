"""A model and its rows, checked and wired to an engine."""
