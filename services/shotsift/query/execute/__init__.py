"""Matches and scores shots by a plan, and reads no more of the index than it must."""
