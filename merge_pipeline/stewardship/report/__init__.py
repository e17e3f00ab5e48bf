"""How a day looks, as a page."""
