"""Gathers matched or scored shots into an answer."""
