"""The loop that every consuming service runs."""
