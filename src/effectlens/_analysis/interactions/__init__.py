"""How much features and pairs interact."""
