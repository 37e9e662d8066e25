"""Scores every concept on a shot's frames."""
