"""The similarity tiers: how alike two rows are, and which are worth comparing. Start at tier.py."""
