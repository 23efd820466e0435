"""Computing what a report holds."""
