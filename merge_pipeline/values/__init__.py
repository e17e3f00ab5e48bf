"""One column of values: what is empty, and how text becomes a number, a date or a code."""
