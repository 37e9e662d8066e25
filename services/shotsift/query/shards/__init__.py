"""Shares a search among the shards of an index, of which there may be only one."""
