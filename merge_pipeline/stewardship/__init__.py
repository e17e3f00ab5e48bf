"""What a steward does with a published day: find entities, look at review items, and decide."""
