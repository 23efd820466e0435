"""Any model as one prediction function."""
