"""Errors, limits and array types that every layer shares."""
