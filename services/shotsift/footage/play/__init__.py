"""Cuts clips and stills from indexed files and from recordings."""
