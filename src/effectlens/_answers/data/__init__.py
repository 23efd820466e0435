"""The data's answers: the reference."""
