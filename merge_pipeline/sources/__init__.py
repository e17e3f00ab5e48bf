"""From a feed to its current rows: `reading/`, then `cleaning/`, then `carrying/`. Nothing here knows the store."""
