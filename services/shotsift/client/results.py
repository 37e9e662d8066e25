"""An answer to a search, as plain Python values."""

from dataclasses import dataclass
from datetime import UTC, datetime

from shotsift.v1.query_pb2 import Route, SearchResponse
from shotsift.v1.records_pb2 import Caption


@dataclass(frozen=True)
class Term:
    """`score` is from 0 to 1, before any `not`. `bank` is None for a phrase outside the banks."""

    keyword: str
    concept: str
    bank: str | None
    score: float
    weight: float
    negated: bool
    # name, synonym, inflection, similar, phrase or sentence.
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
class Hit:
    """`start` and `end` are seconds from the source's first frame."""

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


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    interpretation: str
    shots_searched: int
    shots_covered: int
    notes: list[str]
    dropped: list[str]

    @classmethod
    def from_response(cls, response: SearchResponse) -> "Results":
        terms = list(response.terms)
        routes = [route_name(term.route) for term in terms]
        hits = [
            Hit(
                rank=rank,
                shot_id=hit.shot_id,
                source=hit.source,
                channel=hit.channel or None,
                start=hit.start_seconds,
                end=hit.end_seconds,
                aired_at=hit.aired_at.ToDatetime(UTC) if hit.HasField("aired_at") else None,
                score=hit.score,
                terms=[
                    Term(t.keyword, t.concept, t.bank or None, score, t.weight, t.negated, route)
                    for t, route, score in zip(terms, routes, hit.term_scores, strict=True)
                ],
                captions=[CaptionLine.of(caption) for caption in hit.captions],
                source_id=hit.source_id,
                shot_number=hit.shot_number,
            )
            for rank, hit in enumerate(response.hits, 1)
        ]
        return cls(
            hits,
            response.interpretation,
            response.shots_searched,
            response.shots_covered,
            list(response.notes),
            list(response.dropped),
        )


def route_name(route: Route.ValueType) -> str:
    return Route.Name(route).removeprefix("ROUTE_").lower() if route else ""
