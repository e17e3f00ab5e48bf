"""A day too large for memory, on Dask. Only the sharding is here: each shard runs the embedded engine's own code."""
