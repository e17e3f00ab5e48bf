"""Checks, as plain functions of tables."""
