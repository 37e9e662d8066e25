"""Imports, lists and removes the programme guide."""
