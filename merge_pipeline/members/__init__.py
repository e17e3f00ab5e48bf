"""A day's rows from all its sources, and their keys."""
