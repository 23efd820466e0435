"""From curves and dependence to findings and a verdict per feature."""
