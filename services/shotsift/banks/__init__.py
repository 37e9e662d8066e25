"""Adds concept banks to an index: builds or trains them, and scores the stored shots on them."""
