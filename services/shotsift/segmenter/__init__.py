"""Cuts video into shots and samples their frames."""
