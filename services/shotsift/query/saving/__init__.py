"""Keeps the standing queries. They are in the index, so backups have them."""
