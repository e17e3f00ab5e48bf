"""Looking after a store: which days are current, and withdrawing, pruning and erasing."""
