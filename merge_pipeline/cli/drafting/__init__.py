"""Writing spec text from data."""
