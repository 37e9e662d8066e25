"""Stores scores and keeps each concept's running range."""
