"""Reads the settings and the list of channels."""
