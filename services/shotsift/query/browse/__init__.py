"""Shows what the index holds, without a query."""
