"""Makes one service of an index that is spread over shards."""
