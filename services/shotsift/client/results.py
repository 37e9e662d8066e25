"""An answer to a search, as plain Python values."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Caption

# A Term without its score.
TermFacts = tuple[str, str, str | None, float, bool, str]


@dataclass(frozen=True)
class Term:
    """A keyword's `score`, from 0 to 1 and before any `not`. `bank` is None for a free phrase."""

    keyword: str
    concept: str
    bank: str | None
    score: float
    weight: float
    negated: bool
    # name, synonym, inflection, similar, phrase, captions or examples.
    route: str


@dataclass(frozen=True)
class CaptionLine:
    start: float
    end: float
    text: str
    track: str

    @classmethod
    def of(cls, caption: Caption) -> "CaptionLine":
        return cls(caption.start_seconds, caption.end_seconds, caption.text, caption.track)


@dataclass(frozen=True)
class LookAnswer:
    """What the model said of a term: the logit of yes, less that of no."""

    text: str
    log_odds: float
    first_confidence: float
    frame: int
    # kept, decoded or thumbnail.
    origin: str

    @classmethod
    def of(cls, answer: pb.LookAnswer) -> "LookAnswer":
        origin = pb.FrameOrigin.Name(answer.origin).removeprefix("FRAME_ORIGIN_").lower()
        return cls(answer.text, answer.log_odds, answer.first_confidence, answer.frame, origin)


@dataclass(frozen=True)
class SecondLook:
    # checked, unchecked or not_needed.
    outcome: str
    first_confidence: float
    answers: list[LookAnswer]

    @classmethod
    def of(cls, look: pb.SecondLook) -> "SecondLook":
        outcome = pb.LookOutcome.Name(look.outcome).removeprefix("LOOK_").lower()
        return cls(outcome, look.first_confidence, [*map(LookAnswer.of, look.answers)])


@dataclass(frozen=True)
class Hit:
    """A shot that was found. `start` and `end` are seconds from the source's first frame."""

    rank: int
    shot_id: str
    source: str
    channel: str | None
    start: float
    end: float
    aired_at: datetime | None
    score: float
    terms: list[Term]
    captions: list[CaptionLine]
    source_id: str
    shot_number: int
    confidence: float
    repeats: list["Hit"]
    following: list["Hit"]
    second_look: SecondLook | None

    @classmethod
    def of(cls, hit: pb.Hit, rank: int, terms: Sequence[TermFacts] = ()) -> "Hit":
        return cls(
            rank,
            hit.shot_id,
            hit.source,
            hit.channel or None,
            hit.start_seconds,
            hit.end_seconds,
            hit.aired_at.ToDatetime(UTC) if hit.HasField("aired_at") else None,
            hit.score,
            [Term(*t[:3], score, *t[3:]) for t, score in zip(terms, hit.term_scores, strict=False)],
            [CaptionLine.of(caption) for caption in hit.captions],
            hit.source_id,
            hit.shot_number,
            hit.confidence,
            [cls.of(repeat, rank, terms) for repeat in hit.repeats],
            [cls.of(later, rank) for later in hit.following],
            SecondLook.of(hit.second_look) if hit.HasField("second_look") else None,
        )


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    interpretation: str
    shots_searched: int
    shots_covered: int
    notes: list[str]
    dropped: list[str]
    good_match: bool
    more: bool
    next_cursor: str

    @classmethod
    def from_response(cls, response: pb.SearchResponse) -> "Results":
        terms = [
            (t.keyword, t.concept, t.bank or None, t.weight, t.negated, route_name(t.route))
            for t in response.terms
        ]
        return cls(
            [
                Hit.of(hit, rank, terms)
                for rank, hit in enumerate(response.hits, response.offset + 1)
            ],
            response.interpretation,
            response.shots_searched,
            response.shots_covered,
            list(response.notes),
            list(response.dropped),
            response.good_match,
            response.more,
            response.next_cursor,
        )


@dataclass(frozen=True)
class Location:
    """Where a term matched best in a shot. Only a region has a `frame`, a `box` and `heat`."""

    keyword: str
    concept: str
    negated: bool
    # region, frame, text or unknown.
    extent: str
    confidence: float | None
    frame: int | None
    # Left, top, right and bottom, in shares of the picture.
    box: tuple[float, float, float, float] | None
    # For each of 14 by 14 patches, row by row, from 0 to 1.
    heat: list[float]

    @classmethod
    def of(cls, found: pb.TermLocation) -> "Location":
        box, is_region = found.box, found.extent == pb.EXTENT_REGION
        return cls(
            found.term.keyword,
            found.term.concept,
            found.term.negated,
            pb.Extent.Name(found.extent).removeprefix("EXTENT_").lower(),
            found.confidence if found.HasField("confidence") else None,
            found.frame if is_region else None,
            (box.left, box.top, box.right, box.bottom) if is_region else None,
            [round(heat, 2) for heat in found.heat],
        )


@dataclass(frozen=True)
class Alert:
    """A hit of a standing query. It is a `repeat` if its story has had an alert before."""

    alert_id: int
    name: str
    story_id: int
    repeat: bool
    # checked, unchecked, or not_needed if it rests on text alone.
    look: str
    hit: Hit

    @classmethod
    def from_message(cls, alert: pb.Alert) -> "Alert":
        is_repeat = alert.story_id != alert.alert_id
        hit = Hit.of(alert.hit, 1)
        look = hit.second_look.outcome if hit.second_look else "unchecked"
        return cls(alert.alert_id, alert.name, alert.story_id, is_repeat, look, hit)


def to_json(value: object) -> str:
    def plain(part: object) -> object:
        if not isinstance(part, datetime):
            return vars(part)
        return part.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    return json.dumps(value, default=plain)


def route_name(route: pb.Route.ValueType) -> str:
    return pb.Route.Name(route).removeprefix("ROUTE_").lower() if route else ""
