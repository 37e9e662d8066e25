"""Timelines, listings and single shots, as plain Python values."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from shotsift.client.results import Hit
from shotsift.v1 import query_pb2 as pb


@dataclass(frozen=True)
class ProminentConcept:
    name: str
    bank: str
    confidence: float
    # Over a span: the share of its seconds that match. For one shot it is None.
    share: float | None

    @classmethod
    def of(cls, concept: pb.ProminentConcept) -> "ProminentConcept":
        return cls(concept.name, concept.bank, concept.confidence, concept.share or None)


@dataclass(frozen=True)
class Gap:
    # None in a file that has no air time.
    start: datetime | None
    seconds: float
    reason: str
    ongoing: bool

    @classmethod
    def of(cls, gap: pb.Gap) -> "Gap":
        start = gap.start.ToDatetime(UTC) if gap.HasField("start") else None
        return cls(start, gap.seconds, gap.reason, gap.ongoing)


@dataclass(frozen=True)
class TimelineShot:
    shot: Hit
    concepts: list[ProminentConcept]
    gap_before: Gap | None

    @classmethod
    def of(cls, entry: pb.TimelineShot, rank: int) -> "TimelineShot":
        gap = Gap.of(entry.gap_before) if entry.HasField("gap_before") else None
        return cls(Hit.of(entry.shot, rank), [*map(ProminentConcept.of, entry.concepts)], gap)


@dataclass(frozen=True)
class TitleSpan:
    title: str
    start: datetime
    seconds: float


@dataclass(frozen=True)
class TimelineSummary:
    shots: int
    seconds: float
    gap_seconds: float
    gaps: list[Gap]
    concepts: list[ProminentConcept]
    titles: list[TitleSpan]

    @classmethod
    def of(cls, summary: pb.TimelineSummary) -> "TimelineSummary":
        return cls(
            summary.shots,
            summary.seconds,
            summary.gap_seconds,
            [*map(Gap.of, summary.gaps)],
            [*map(ProminentConcept.of, summary.concepts)],
            [TitleSpan(t.title, t.start.ToDatetime(UTC), t.seconds) for t in summary.titles],
        )


@dataclass(frozen=True)
class Timeline:
    """One page. A shot's `rank` is its place on the page."""

    shots: list[TimelineShot]
    more: bool
    next_cursor: str
    previous_cursor: str
    summary: TimelineSummary | None
    notes: list[str]

    @classmethod
    def of(cls, page: pb.GetTimelineResponse) -> "Timeline":
        return cls(
            [TimelineShot.of(entry, rank) for rank, entry in enumerate(page.shots, 1)],
            page.more,
            page.next_cursor,
            page.previous_cursor,
            TimelineSummary.of(page.summary) if page.HasField("summary") else None,
            list(page.notes),
        )


@dataclass(frozen=True)
class ShotDetails:
    """All that is known of a shot. A neighbour's `rank` is how many shots later it comes."""

    shot: Hit
    before: list[Hit]
    after: list[Hit]
    concepts: list[ProminentConcept]
    airings: list[Hit]
    copies: list[str]
    unknown_text: list[str]
    unknown_banks: list[str]
    frame_count: int
    playable: bool

    @classmethod
    def of(cls, found: pb.GetShotResponse) -> "ShotDetails":
        before, after = (
            [Hit.of(shot, shot.shot_number - found.shot.shot_number) for shot in side]
            for side in (found.before, found.after)
        )
        return cls(
            Hit.of(found.shot, 0),
            before,
            after,
            [*map(ProminentConcept.of, found.concepts)],
            [Hit.of(airing, 0) for airing in found.airings],
            list(found.copies),
            list(found.unknown_text),
            list(found.unknown_banks),
            found.frame_count,
            found.playable,
        )


@dataclass(frozen=True)
class ListedFile:
    source_id: str
    source: str
    channel: str | None
    aired_at: datetime | None
    seconds: float
    shots: int
    complete: bool
    programme: int | None

    @classmethod
    def of(cls, file: pb.ListedFile) -> "ListedFile":
        aired_at = file.aired_at.ToDatetime(UTC) if file.HasField("aired_at") else None
        facts = file.seconds, file.shots, file.complete, file.programme or None
        return cls(file.source_id, file.source, file.channel or None, aired_at, *facts)


@dataclass(frozen=True)
class ListedChannel:
    name: str
    shots: int
    seconds: float
    aired_from: datetime | None
    aired_until: datetime | None
    live: bool
    undated_files: int

    @classmethod
    def of(cls, channel: pb.ListedChannel) -> "ListedChannel":
        first, last = (
            moment.ToDatetime(UTC) if channel.HasField("aired_from") else None
            for moment in (channel.aired_from, channel.aired_until)
        )
        facts = channel.live, channel.undated_files
        return cls(channel.name, channel.shots, channel.seconds, first, last, *facts)


@dataclass(frozen=True)
class ListedDay:
    day: date
    seconds: float

    @classmethod
    def of(cls, day: pb.ListedDay) -> "ListedDay":
        return cls(date.fromisoformat(day.day), day.seconds)
