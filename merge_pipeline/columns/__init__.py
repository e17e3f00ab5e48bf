"""Vectorised building blocks on Arrow columns and NumPy indexes. Nothing here knows what a spec is."""
