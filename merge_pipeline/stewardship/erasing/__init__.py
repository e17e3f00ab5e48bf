"""Removing one entity from everything that we wrote. erase.py has the sequence."""
