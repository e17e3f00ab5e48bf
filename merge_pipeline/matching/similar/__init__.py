"""How alike two rows are, and which are worth comparing. matching/similar_tier.py makes clusters of that."""
