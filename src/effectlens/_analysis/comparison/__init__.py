"""Several models beside each other, and beside the data."""
