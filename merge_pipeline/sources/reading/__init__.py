"""Finding and reading files and queries, each as a table of what was written."""
