"""The public functions: signatures, validation and wiring."""
