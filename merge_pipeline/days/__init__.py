"""Running days against a store, and asking about them. Dagster and the command line are thin layers over this."""
