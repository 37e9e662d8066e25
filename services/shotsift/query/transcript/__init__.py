"""Reads the stored text of a source or a channel."""
