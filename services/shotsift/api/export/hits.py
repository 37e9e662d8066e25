"""Chooses an export's hits: a search's matches, or the shots that the request lists."""

import math
from collections.abc import Sequence

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError, NotFoundError, ShardUnavailableError
from shotsift.core.limits import MAX_RESULTS
from shotsift.core.memory import reserve
from shotsift.index.snapshot import Place
from shotsift.index.view import IndexView
from shotsift.query.collect.hits import describe
from shotsift.query.engine import SearchEngine
from shotsift.query.execute.matcher import least_confidence
from shotsift.v1 import query_pb2 as pb

_HIT_BYTES = 2048


def matches(
    engine: SearchEngine, search: pb.SearchRequest, notes: list[str], *, with_repeats: bool = True
) -> list[pb.Hit]:
    """Gives the hits that the same search shows, less the weak ones. It adds to `notes`."""
    found, least = engine.search(search), least_confidence(search, needs_matches=True)
    if found.missing_shards:
        raise ShardUnavailableError(found.missing_shards, "an export needs every shard")
    notes += found.notes
    hits, weak = list[pb.Hit](), 0
    for leader in found.hits:
        for hit in (leader, *(leader.repeats if with_repeats else ())):
            if hit.confidence < least:
                weak += 1
                continue
            for step in hit.following:
                step.score, step.confidence = hit.score, hit.confidence
            hits += hit, *hit.following
    if weak:
        notes.append(f"weak hits left out: {weak:,}; a least confidence of 0 keeps them")
    if not hits:
        notes.append("no shot matches")
    elif found.more and not weak:
        notes.append(f"the search has more than these {len(found.hits):,} hits; raise its limit")
    return hits


def listed_hits(
    shots: Sequence[pb.ListedShot], snapshot: IndexView, notes: list[str]
) -> list[pb.Hit]:
    """Describes the shots. A score or a confidence that is not given is NaN."""
    places = places_of([listed.shot for listed in shots], snapshot, notes)
    reserve(len(places) * _HIT_BYTES, f"{len(places):,} hits", "ask for fewer")
    hits = describe([*places.values()], snapshot)
    for hit, listed in zip(hits, map(shots.__getitem__, places), strict=True):
        if not (math.isfinite(listed.score) and 0 <= listed.confidence <= 1):
            raise BadInputError("a score must be a number, and a confidence from 0 to 1")
        hit.score = listed.score if listed.HasField("score") else math.nan
        hit.confidence = listed.confidence if listed.HasField("confidence") else math.nan
        if listed.HasField("quote"):
            hit.quotes.append(_checked(listed.quote))
    return hits


def places_of(
    shots: Sequence[pb.ShotRef], snapshot: IndexView, notes: list[str]
) -> dict[int, Place]:
    """Finds the shots, by their positions. One that has expired since it was picked gets a note.

    Raises NotFoundError if none is left, or for an unknown id, which may be a slip of typing.
    """
    if len(shots) > MAX_RESULTS:
        raise BadInputError(f"{len(shots):,} shots is past the limit of {MAX_RESULTS:,}")
    places = {}
    for at, shot in enumerate(shots):
        check_time()
        key = shot.source_id, shot.shot_number
        if place := snapshot.locate(key) if shot.source_id else snapshot.find(shot):
            places[at] = place
    if shots and not places:
        raise NotFoundError("the index has none of these shots")
    if gone := len(shots) - len(places):
        notes.append(f"shots left out, as they are no longer in the index: {gone:,}")
    return places


def _checked(quote: pb.Quote) -> pb.Quote:
    edges = [0, *(edge for mark in quote.marks for edge in (mark.start, mark.end)), len(quote.text)]
    if edges != sorted(edges) or not abs(quote.marked_seconds) < 10**9:
        raise BadInputError(
            "a quote's marks must lie in its text, in order, at a time of its source"
        )
    return pb.Quote(
        text=quote.text, marks=quote.marks, marked_seconds=quote.marked_seconds, track=quote.track
    )
