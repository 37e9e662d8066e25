"""A typed client of the query service."""

from shotsift.client.client import Client
from shotsift.client.results import CaptionLine, Hit, Results, Term
from shotsift.core.errors import BadInputError, DeadlineError, RetryError, ShotsiftError

__all__ = [
    "BadInputError",
    "CaptionLine",
    "Client",
    "DeadlineError",
    "Hit",
    "Results",
    "RetryError",
    "ShotsiftError",
    "Term",
]
