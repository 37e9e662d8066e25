"""Lists a page of a channel's or a file's shots in air order."""

import math

from shotsift.core.errors import BadInputError
from shotsift.core.limits import AIR_SECONDS
from shotsift.core.memory import memory_scope
from shotsift.index.view import IndexView
from shotsift.query.browse.concepts import ConceptTable
from shotsift.query.browse.listing import page_size
from shotsift.query.browse.paging import (
    FIRST,
    LAST,
    ROUNDING_MICROS,
    Key,
    read_cursor,
    shots_from,
    write_cursor,
)
from shotsift.query.browse.scope import Scope
from shotsift.query.browse.summary import LEAST_GAP_MICROS, gap_before, summarize
from shotsift.query.collect.hits import describe
from shotsift.v1.query_pb2 import GetTimelineRequest, GetTimelineResponse

_CONCEPTS = 5


@memory_scope()
def read_timeline(
    request: GetTimelineRequest, snapshot: IndexView, table: ConceptTable
) -> GetTimelineResponse:
    limit, scope = page_size(request.limit), Scope(request, snapshot)
    key, backward = _position(request, scope)
    entries = sorted(shots_from(scope, key, limit, backward=backward), key=lambda entry: entry.key)
    first, last = (entries[0].key, entries[-1].key) if entries else (key, key)
    # On an empty page, the shot of the cursor itself comes before.
    first = first if entries or backward else first._replace(number=first.number + 1)
    last = last if entries or not backward else FIRST
    earlier = shots_from(scope, first, 1, backward=True)
    response = GetTimelineResponse(
        more=bool(shots_from(scope, last, 1)),
        next_cursor=write_cursor(last),
        previous_cursor=write_cursor(first, backward=True) if earlier else "",
        summary=summarize(scope, table) if request.summary else None,
        notes=scope.notes(),
    )
    places = [entry.place for entry in entries]
    hits = describe(places, snapshot, [request.path] if request.path else [])
    reached = {entry.key.lane: entry.end_micros for entry in earlier}
    for entry, hit, concepts in zip(entries, hits, table.of_shots(places, _CONCEPTS), strict=True):
        shot, (lane, start, *_) = response.shots.add(shot=hit, concepts=concepts), entry.key
        if start - (end := reached.get(lane, start)) >= LEAST_GAP_MICROS and not scope.titles:
            shot.gap_before.CopyFrom(gap_before(entry.source, end, start))
        reached[lane] = max(end, entry.end_micros)
    return response


def _position(request: GetTimelineRequest, scope: Scope) -> tuple[Key, bool]:
    """Gives where the page starts, and whether it goes backward from there."""
    if request.cursor:
        return read_cursor(request.cursor)
    if request.WhichOneof("position") not in ("at", "at_seconds"):
        return (LAST, True) if request.latest else (FIRST, False)
    lane, source = b"", None
    if not scope.recordings:
        if not scope.lone_file:
            raise BadInputError("to start at a time, give a channel or one source")
        lane, source = scope.lone_file
    if request.HasField("at"):
        if source and not source.HasField("aired_at"):
            raise BadInputError("it has no air time to go by; see index --aired-at")
        seconds = request.at.seconds + request.at.nanos / 1e9
    elif source:
        seconds = source.aired_at.ToMicroseconds() / 1e6 + request.at_seconds
    else:
        raise BadInputError("a channel goes by air time, and not by seconds")
    if not math.isfinite(seconds) or int(seconds) not in AIR_SECONDS:
        raise BadInputError("that is no time at which anything can have been on air")
    key = Key(lane, round(seconds * 1e6) + ROUNDING_MICROS)
    for shown in shots_from(scope, key, 1, backward=True):
        if shown.key.lane == lane and shown.end_micros > key.micros:
            key = Key(lane, shown.key.micros)
    return key, False
