"""Standing queries and stories, as the client gives them."""

import os
from dataclasses import dataclass

from shotsift.client.results import Alert
from shotsift.core.limits import GOOD_MATCH
from shotsift.core.records import query_key
from shotsift.v1 import query_pb2 as pb


@dataclass(frozen=True)
class FalseMark:
    alert_id: int
    shot_id: str
    confidence: float
    # How many of the log's matches it has held back.
    held_back: int
    # False while the query has other words than those that raised the alert.
    in_use: bool

    @classmethod
    def of(cls, mark: pb.FalseMark) -> "FalseMark":
        hit = mark.alert.hit
        return cls(mark.alert.alert_id, hit.shot_id, hit.confidence, mark.held_back, mark.in_use)


@dataclass(frozen=True)
class StandingQuery:
    name: str
    query: str
    channels: list[str]
    min_confidence: float
    interpretation: str
    notes: list[str]
    titles: list[str]
    folders: list[str]
    min_seconds: float
    quiet_seconds: float
    false_marks: list[FalseMark]
    query_id: str
    revision: int

    @classmethod
    def of(cls, saved: pb.SavedQuery) -> "StandingQuery":
        search = saved.search
        has_least = search.HasField("min_confidence")
        return cls(
            name=saved.name,
            query=search.query,
            channels=[*search.channels],
            min_confidence=search.min_confidence if has_least else GOOD_MATCH,
            interpretation=saved.interpretation,
            notes=[*saved.notes],
            titles=[*search.titles],
            folders=[*map(os.fsdecode, search.folders)],
            min_seconds=saved.min_seconds,
            quiet_seconds=saved.quiet_seconds,
            false_marks=[*map(FalseMark.of, saved.false_marks)],
            query_id=saved.query_id,
            revision=saved.revision,
        )

    @classmethod
    def just_saved(cls, answer: pb.SavedQueries, sent: pb.SavedQuery) -> "StandingQuery":
        key = query_key(sent.name) or query_key(sent.search.query)
        return cls.of(next((q for q in answer.queries if query_key(q.name) == key), sent))


@dataclass(frozen=True)
class StoryAlert(Alert):
    # Why it was not sent: quiet_time or like_false. None if it was sent.
    held: str | None
    marked_false: bool

    @classmethod
    def of(cls, alert: pb.Alert) -> "StoryAlert":
        held = pb.Held.Name(alert.held).removeprefix("HELD_").lower() if alert.held else None
        return cls(**vars(Alert.from_message(alert)), held=held, marked_false=alert.marked_false)


@dataclass(frozen=True)
class Story:
    """`lead` is its marked alert, or else its strongest. `latest` has up to 5, newest first."""

    story_id: int
    name: str
    query_deleted: bool
    is_false: bool
    size: int
    held_quiet: int
    held_like_false: int
    lead: StoryAlert
    latest: list[StoryAlert]

    @classmethod
    def of(cls, story: pb.Story) -> "Story":
        return cls(
            story_id=story.story_id,
            name=story.name,
            query_deleted=story.query_deleted,
            is_false=story.is_false,
            size=story.size,
            held_quiet=story.held_quiet,
            held_like_false=story.held_like_false,
            lead=StoryAlert.of(story.lead),
            latest=[*map(StoryAlert.of, story.alerts)],
        )


@dataclass(frozen=True)
class StoryPage:
    stories: list[Story]
    # None on the last page.
    next_cursor: int | None


@dataclass(frozen=True)
class MarkEffect:
    """What a mark did. It would have held back `alike_alerts` of the query's `recent_alerts`."""

    effect: str
    recent_alerts: int
    alike_alerts: int
