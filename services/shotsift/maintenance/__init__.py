"""Looks after a stored index: backups, recovery, verification, repair and retention."""
