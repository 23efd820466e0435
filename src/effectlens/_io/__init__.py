"""Reading the user's files: tables, models, and the two together."""
