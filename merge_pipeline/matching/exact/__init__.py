"""The exact tiers. Start at wave.py, and go on with claims.py."""
