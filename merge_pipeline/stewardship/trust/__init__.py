"""Measuring a merge against records that are known to be right, and learning from them."""
