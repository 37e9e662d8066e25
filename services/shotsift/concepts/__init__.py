"""Concept banks, their names and their weights."""
