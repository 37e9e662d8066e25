"""Finds, identifies and decodes video files."""
