"""From a table as it was read to a snapshot's rows: named, typed, filtered and numbered."""
