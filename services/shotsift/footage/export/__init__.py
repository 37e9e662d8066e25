"""Writes result lists as tables, contact sheets and timelines."""
