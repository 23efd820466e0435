"""One penalised additive fit, and the `additive` and `reference` curves that come from it."""
