"""The problem, resolved once: variables, rows, target, units, and the model's meaning."""
