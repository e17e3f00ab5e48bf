"""What a day's inputs are: each source's snapshots, kept or new, and what is known of them."""
