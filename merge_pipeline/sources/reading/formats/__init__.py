"""One reader for each kind of file. Each module has a `read`, and is imported when its kind turns up."""
