"""How much each feature matters."""
