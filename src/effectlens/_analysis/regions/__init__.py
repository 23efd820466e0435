"""Groups of rows within which a feature's effect is alike."""
