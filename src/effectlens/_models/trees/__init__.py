"""One reader per tree library, and the flat ensemble that they fill."""
