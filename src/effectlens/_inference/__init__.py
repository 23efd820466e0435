"""Every interval, band and test."""
