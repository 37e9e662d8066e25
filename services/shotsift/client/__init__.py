"""A typed client of the query service."""

from shotsift.client.client import Client
from shotsift.client.plain import to_json
from shotsift.client.results import (
    Alert,
    CaptionLine,
    Hit,
    Location,
    LookAnswer,
    Quote,
    Results,
    SecondLook,
    Term,
    Transcript,
    TranscriptLine,
)
from shotsift.core.errors import (
    BadInputError,
    DeadlineError,
    ExistsError,
    NotFoundError,
    RetryError,
    ShotsiftError,
)

__all__ = [
    "Alert",
    "BadInputError",
    "CaptionLine",
    "Client",
    "DeadlineError",
    "ExistsError",
    "Hit",
    "Location",
    "LookAnswer",
    "NotFoundError",
    "Quote",
    "Results",
    "RetryError",
    "SecondLook",
    "ShotsiftError",
    "Term",
    "Transcript",
    "TranscriptLine",
    "to_json",
]
