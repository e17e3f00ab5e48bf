"""Keeping golden ids: following rows and clusters from one merge to another, so that an id stays with its entity."""
