"""Running a day against a store. Start at day.py. Dagster and the command line are thin layers over this."""
