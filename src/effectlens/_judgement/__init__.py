"""From answers to evidence, agreement, groups and order."""
