"""Where row blocks run."""
