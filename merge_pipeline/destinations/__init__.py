"""Where tables go once they are published."""
