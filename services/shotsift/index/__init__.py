"""The stored index: a catalog and sealed segments."""
