"""Finding what `derived`, `one_hot` and `missing` could have declared."""
