"""The model's answers, exactly or within a budget."""
