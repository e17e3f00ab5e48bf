"""Running a day against a store. Start at stages.py. Dagster and the command line are thin layers over this."""
