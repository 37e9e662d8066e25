"""Spreads an index over more shards."""
