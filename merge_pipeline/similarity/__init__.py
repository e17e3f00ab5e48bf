"""How alike two rows are, and which are worth comparing. matching/similarity.py makes clusters of that."""
