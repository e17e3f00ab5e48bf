"""Expressions: DuckDB's SQL for one value. DuckDB is started only once a spec has one."""
