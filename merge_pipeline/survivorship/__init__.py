"""Rules, the master, fields and lineage: from clusters to golden records."""
