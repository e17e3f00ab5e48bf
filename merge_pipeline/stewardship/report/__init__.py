"""What a change would do, and how a day looks."""
