"""From members to clusters. Start at matcher.py, which lists the steps."""
