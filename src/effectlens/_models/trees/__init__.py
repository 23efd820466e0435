"""One reader per library, and the one flat ensemble that they all produce."""
