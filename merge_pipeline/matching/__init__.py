"""Keys, waves, ids and review: from members to clusters."""
