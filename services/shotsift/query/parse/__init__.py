"""Turns a query's text into a formula over keywords."""
