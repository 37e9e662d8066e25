"""Works out which sources a transcript covers, and puts them on one clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.limits import AIR_SECONDS
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import GetTranscriptRequest
from shotsift.v1.records_pb2 import Source

# Text is read this far past each end, so that the lines which lie across it are whole.
REACH_SECONDS = 60


@dataclass(frozen=True)
class Span:
    """A stretch of the transcript's clock, and each source near it with where it starts on that."""

    start_seconds: float
    end_seconds: float
    sources: Sequence[tuple[Source, float]]
    notes: Sequence[str] = ()


def span_of(request: GetTranscriptRequest, snapshot: Snapshot) -> Span:
    """Raises BadInputError, or NotFoundError if the index has no such source or channel."""
    if sum(map(bool, (request.source_id, request.path, request.channel))) != 1:
        raise BadInputError("a transcript is of one file, source or channel")
    if request.programme and not request.path:
        raise BadInputError("a programme goes with a file")
    if request.channel:
        return _of_channel(request, snapshot)
    if request.path:
        source = source_at_path(snapshot, request.path, request.programme)
        return _of_source(request, source, snapshot)
    if request.source_id not in snapshot.sources:
        raise NotFoundError(f"the index has no source {request.source_id[:200]!r}")
    return _of_source(request, snapshot.sources[request.source_id], snapshot)


def _of_source(request: GetTranscriptRequest, source: Source, snapshot: Snapshot) -> Span:
    start, end = request.from_seconds, math.inf
    end = request.to_seconds if request.HasField("to_seconds") else end
    if not start < end:
        raise BadInputError(f"a transcript cannot run from {start:g} s to {end:g} s")
    if request.HasField("since") or request.HasField("until"):
        if not source.HasField("aired_at"):
            raise BadInputError("it has no air time to go by; see index --aired-at")
        since, until = _period(request, _aired_micros(source))
        start, end = max(start, since), min(end, until)
    start = max(start, 0)
    if not source.address:
        is_whole = snapshot.is_complete(source)
        return Span(start, end, [(source, 0)], [] if is_whole else ["it is only partly indexed"])
    # A live channel starts a new source every hour, often in the middle of a line.
    end = min(end, source.duration_seconds or math.inf)
    feed = snapshot.live_sources[source.channel]
    return Span(start, end, _near(feed, _aired_micros(source), start, end))


def _of_channel(request: GetTranscriptRequest, snapshot: Snapshot) -> Span:
    if request.HasField("from_seconds") or request.HasField("to_seconds"):
        raise BadInputError("a channel's transcript goes by since and until, and not by seconds")
    name = request.channel.casefold()
    own = [source for source in snapshot.sources.values() if source.channel.casefold() == name]
    if not own:
        raise NotFoundError(f"no indexed source is on the channel {request.channel[:200]!r}")
    dated = sorted((source for source in own if source.HasField("aired_at")), key=_aired_micros)
    notes = []
    if undated := len(own) - len(dated):
        notes.append(f"sources left out for having no air time (see index --aired-at): {undated}")
    since = _period(request, 0)[0]
    firsts = (source for source, at in _placed(dated, 0) if at + _length(source) > since)
    if (first := next(firsts, None)) is None:
        return Span(0, 0, [], notes)
    zero = _aired_micros(first)
    zero = max(zero, request.since.ToMicroseconds()) if request.HasField("since") else zero
    start, end = _period(request, zero)
    return Span(start, end, _near(dated, zero, start, end), notes)


def source_at_path(snapshot: Snapshot, path: bytes, programme: int) -> Source:
    shown = path[:1000].decode(errors="backslashreplace")
    seen = [
        (not place.replaced_by, place.seen_micros, source)
        for source in map(snapshot.sources.__getitem__, snapshot.source_ids_by_path.get(path, ()))
        for place in source.locations
        if place.path == path
    ]
    # Of the contents that a path has had, the latest counts.
    programmes = {source.programme: source for *_, source in sorted(seen, key=lambda at: at[:2])}
    if not programmes:
        raise NotFoundError(f"{shown}: it is not in the index; run shotsift index on it")
    if programme in programmes:
        return programmes[programme]
    if not programme and len(programmes) == 1:
        return programmes.popitem()[1]
    if choices := ", ".join(str(number) for number in sorted(programmes) if number):
        raise BadInputError(f"{shown}: choose one of its indexed programmes: {choices}")
    raise BadInputError(f"{shown}: it was not indexed as a multiplex, so it has no programmes")


def _period(request: GetTranscriptRequest, zero_micros: int) -> tuple[float, float]:
    """Gives `since` and `until` in seconds from `zero_micros`."""
    for moment in (request.since, request.until):
        if moment.seconds not in AIR_SECONDS or not 0 <= moment.nanos < 10**9:
            raise BadInputError("since or until is no time at which anything can have been on air")
    since = request.since.ToMicroseconds() if request.HasField("since") else -math.inf
    until = request.until.ToMicroseconds() if request.HasField("until") else math.inf
    if since >= until:
        raise BadInputError("since must be earlier than until")
    return (since - zero_micros) / 1e6, (until - zero_micros) / 1e6


def _near(
    sources: Sequence[Source], zero_micros: int, start: float, end: float
) -> list[tuple[Source, float]]:
    return [
        (source, shift)
        for source, shift in _placed(sources, zero_micros)
        if shift < end + REACH_SECONDS and shift + _length(source) > start - REACH_SECONDS
    ]


def _placed(sources: Sequence[Source], zero_micros: int) -> list[tuple[Source, float]]:
    return [(source, (_aired_micros(source) - zero_micros) / 1e6) for source in sources]


def _length(source: Source) -> float:
    """A file has no length until all of it is indexed."""
    return source.duration_seconds or math.inf


def _aired_micros(source: Source) -> int:
    return source.aired_at.ToMicroseconds()
