"""A typed client of the query service."""

from shotsift.client.alert_results import (
    FalseMark,
    MarkEffect,
    StandingQuery,
    Story,
    StoryAlert,
    StoryPage,
)
from shotsift.client.browsing import (
    Gap,
    ListedChannel,
    ListedDay,
    ListedFile,
    ProminentConcept,
    ShotDetails,
    Timeline,
    TimelineShot,
    TimelineSummary,
    TitleSpan,
)
from shotsift.client.calls.concepts import Concept, Training
from shotsift.client.calls.intake import Intake, IntakeList, Removal
from shotsift.client.client import Client
from shotsift.client.exports import Span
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
    "Concept",
    "DeadlineError",
    "ExistsError",
    "FalseMark",
    "Gap",
    "Hit",
    "Intake",
    "IntakeList",
    "ListedChannel",
    "ListedDay",
    "ListedFile",
    "Location",
    "LookAnswer",
    "MarkEffect",
    "NotFoundError",
    "ProminentConcept",
    "Quote",
    "Removal",
    "Results",
    "RetryError",
    "SecondLook",
    "ShotDetails",
    "ShotsiftError",
    "Span",
    "StandingQuery",
    "Story",
    "StoryAlert",
    "StoryPage",
    "Term",
    "Timeline",
    "TimelineShot",
    "TimelineSummary",
    "TitleSpan",
    "Training",
    "Transcript",
    "TranscriptLine",
    "to_json",
]
