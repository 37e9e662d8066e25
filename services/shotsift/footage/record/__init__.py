"""Stores live recordings and kept frames, and deletes them when their time is up."""
