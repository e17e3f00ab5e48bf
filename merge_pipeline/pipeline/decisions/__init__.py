"""A steward's decisions from day to day: the rows that they name, what they come to, and when they lapse."""
