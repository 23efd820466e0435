"""A rehearsal on the user's own rows, with the reference fit as the truth."""
