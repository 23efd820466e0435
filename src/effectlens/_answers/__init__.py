"""The model's and the data's answers to the same questions."""
