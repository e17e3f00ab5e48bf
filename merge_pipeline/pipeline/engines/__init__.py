"""Where the work on a day's rows is done: in this process, or on Dask."""
