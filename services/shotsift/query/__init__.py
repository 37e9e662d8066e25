"""Fuses stored scores into ranked shots."""
