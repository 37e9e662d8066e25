"""The search page, and the JSON routes behind it."""
