"""Where data is kept: the catalog in SQLite or Redis, and files in a folder or a bucket."""
