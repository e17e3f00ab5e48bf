"""A source's snapshots, kept or new, and what the store knows of each. ../source_day.py puts these to use."""
