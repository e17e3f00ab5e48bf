"""Expressions: DuckDB's SQL for one value. DuckDB is imported only once a spec has one."""
