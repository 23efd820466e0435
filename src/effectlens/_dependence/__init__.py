"""How the columns go together, and where a curve leaves the data."""
