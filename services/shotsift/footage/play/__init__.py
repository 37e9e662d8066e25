"""Cuts clips from indexed files and from recordings."""
