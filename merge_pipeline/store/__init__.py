"""What is kept between runs: snapshots, carried state and publications. docs/store.md has the layout."""
