"""Reading what has been published. It takes only the store, and no spec."""
