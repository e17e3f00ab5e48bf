"""Applying a snapshot to a source's rows so far: which rows it replaces, which leave, and which keys move."""
