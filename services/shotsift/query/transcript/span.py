"""Works out which sources a transcript covers, and puts them on one clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.joined import part_with, parts_of
from shotsift.index.source_facts import FAR
from shotsift.index.view import IndexView
from shotsift.query.browse.channels import channel_named
from shotsift.query.browse.recordings import Recordings, period_of
from shotsift.v1.query_pb2 import GetTranscriptRequest
from shotsift.v1.records_pb2 import Source

# Text is read this far past each end, so that the lines which lie across it are whole.
REACH_SECONDS = 60


class Part(NamedTuple):
    source: Source
    # Where its first frame is on the transcript's clock.
    shift: float
    # Of the source. An earlier recording has what comes before.
    from_seconds: float = 0


@dataclass(frozen=True)
class Span:
    """A stretch of the transcript's clock, and the sources near it."""

    start_seconds: float
    end_seconds: float
    sources: Sequence[Part]
    notes: Sequence[str] = ()


def span_of(request: GetTranscriptRequest, snapshot: IndexView) -> Span:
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


def _of_source(request: GetTranscriptRequest, source: Source, snapshot: IndexView) -> Span:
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
        return Span(
            start, end, [Part(source, 0)], [] if is_whole else ["it is only partly indexed"]
        )
    # A live channel starts a new source every hour, often in the middle of a line.
    end = min(end, source.duration_seconds or math.inf)
    zero, sources = _aired_micros(source), part_with(source.source_id, snapshot).sources
    earliest = start - REACH_SECONDS - sources.channels[source.channel].longest_seconds
    period = (int(min(zero + seconds * 1e6, FAR)) for seconds in (earliest, end + REACH_SECONDS))
    feed = sources.on_channel(source.channel, *period, live=True)
    return Span(start, end, _near(feed, zero, start, end))


def _of_channel(request: GetTranscriptRequest, snapshot: IndexView) -> Span:
    if request.HasField("from_seconds") or request.HasField("to_seconds"):
        raise BadInputError("a channel's transcript goes by since and until, and not by seconds")
    channel, notes = channel_named(snapshot, request.channel), []
    if undated := channel.summary.undated:
        notes.append(f"sources left out for having no air time (see index --aired-at): {undated}")
    since, until = period_of(request)
    reach = REACH_SECONDS * 10**6
    recordings = Recordings(channel, since - reach, until + reach, overlaps=False)
    notes += recordings.notes(since, until)
    if (first := next(recordings.stretches(since, FAR), None)) is None:
        return Span(0, 0, [], notes)
    zero = max(first.start, since)
    parts = [
        Part(near.source, (near.origin - zero) / 1e6, (near.start - near.origin) / 1e6)
        for near in recordings.stretches(since - reach, until + reach)
    ]
    return Span(*_period(request, zero), parts, notes)


def source_at_path(snapshot: IndexView, path: bytes, programme: int) -> Source:
    shown = path[:1000].decode(errors="backslashreplace")
    seen = [
        (not place.replaced_by, place.seen_micros, source)
        for part in parts_of(snapshot)
        for source in part.sources.at_path(path)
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
    start, end = (
        (micros - zero_micros) / 1e6 if abs(micros) < FAR else math.copysign(math.inf, micros)
        for micros in period_of(request)
    )
    return start, end


def _near(sources: Sequence[Source], zero_micros: int, start: float, end: float) -> list[Part]:
    parts = (Part(source, (_aired_micros(source) - zero_micros) / 1e6) for source in sources)
    return [
        part
        for part in parts
        if start - REACH_SECONDS - part.source.duration_seconds < part.shift < end + REACH_SECONDS
    ]


def _aired_micros(source: Source) -> int:
    return source.aired_at.ToMicroseconds()
