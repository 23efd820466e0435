"""What is asked of a feature: moves of rows, and a linear readout of them."""
