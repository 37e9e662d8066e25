"""Gives each keyword of a formula the term that will score it."""
