"""Answers for people: why a value is what it is, what a change would do, and how a day looks."""
