"""From members to clusters. Start at matcher.py, and go on with wave.py and claims.py."""
