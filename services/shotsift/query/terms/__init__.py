"""The kinds of term. Each reads raw scores from the index in its own way."""
