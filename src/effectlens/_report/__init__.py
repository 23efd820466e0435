"""The HTML report: what it holds, how that is computed, and how it is worded and laid out."""
