"""One file for each family of types. Every class here that has a `name` can be a field's `type`."""
