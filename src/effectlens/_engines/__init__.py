"""How predictions for changed rows are made."""
