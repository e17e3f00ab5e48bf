"""Read, clean and carry: from files to one typed table for each source and day."""
