"""Turns the spans that a request names into cuts, and says what is missing from them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from shotsift.api.export.hits import places_of
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.records import shown_place
from shotsift.footage.play.cuts import Cut, NoFootageError, check_length, check_span
from shotsift.footage.play.periods import Airing, Gap, cover, holes
from shotsift.index.snapshot import Place
from shotsift.index.source_facts import FAR
from shotsift.index.view import IndexView
from shotsift.query.browse.channels import Channel, channel_named, length_of
from shotsift.query.browse.recordings import Recordings, period_of
from shotsift.query.transcript.span import source_at_path
from shotsift.storage.file_store import FileStore
from shotsift.v1.query_pb2 import ClipSpan
from shotsift.v1.records_pb2 import Source

MAX_SPANS = 1000
MAX_MARGIN_SECONDS = 600


def cuts_of(
    spans: Sequence[ClipSpan],
    margin: float,
    snapshot: IndexView,
    files: FileStore,
    notes: list[str],
) -> list[Cut]:
    """Adds to `notes` what the channels lack. Raises NoFootageError if that is everything."""
    if not 0 <= margin <= MAX_MARGIN_SECONDS:
        raise BadInputError(f"a clip's margin must be from 0 to {MAX_MARGIN_SECONDS} seconds")
    if len(spans) > MAX_SPANS:
        raise BadInputError(f"a supercut holds at most {MAX_SPANS:,} spans, not {len(spans):,}")
    for span in spans:
        if sum(map(bool, (span.HasField("shot"), span.source_id, span.path, span.channel))) != 1:
            raise BadInputError("a span is of one shot, file, source or channel")
    of_shots = [at for at, span in enumerate(spans) if span.HasField("shot")]
    found = places_of([spans[at].shot for at in of_shots], snapshot, notes)
    places = {of_shots[at]: place for at, place in found.items()}
    cuts, seconds = list[Cut](), 0.0
    for at, span in enumerate(spans):
        if span.channel:
            since, length = _period(span, margin)
            check_length(seconds := seconds + length)
            channel = channel_named(snapshot, span.channel)
            own, gaps = cover(_airings(channel, since, length), files, length)
            cuts += own
            notes += _period_notes(channel, since, own, gaps)
        elif at in places or not span.HasField("shot"):
            cuts.append(cut := _of_source(span, places.get(at), margin, snapshot))
            check_length(seconds := seconds + cut.end_seconds - cut.start_seconds)
    if not cuts:
        raise NoFootageError("; ".join(notes[-3:]))
    return cuts


def missing_from(cut: Cut, files: FileStore) -> Iterator[str]:
    source = cut.source
    for gap in holes(cut, files):
        if source.address:
            yield _note(source.channel, source.aired_at.ToMicroseconds(), gap)
        else:
            yield f"{shown_place(source)}: it ends at {source.duration_seconds:g} s"


def _of_source(span: ClipSpan, place: Place | None, margin: float, snapshot: IndexView) -> Cut:
    if place:
        _, source_id, _, start, end = place[0].table.facts(place[1])
        source = snapshot.sources[source_id]
    else:
        source = _source(span, snapshot)
        start, end = 0.0, length_of(source, snapshot)
    if span.HasField("since") or span.HasField("until"):
        if not source.HasField("aired_at"):
            raise BadInputError("it has no air time to go by; see index --aired-at")
        if span.HasField("from_seconds") or span.HasField("to_seconds"):
            raise BadInputError("a span goes by seconds or by air time, and not by both")
        zero, (since, until) = source.aired_at.ToMicroseconds(), period_of(span)
        start = max(0, since - zero) / 1e6 if since > -FAR else start
        end = (until - zero) / 1e6 if until < FAR else end
    start = span.from_seconds if span.HasField("from_seconds") else start
    end = span.to_seconds if span.HasField("to_seconds") else end
    check_span(start := max(start - margin, 0.0), end := end + margin)
    return Cut(source, start, end)


def _source(span: ClipSpan, snapshot: IndexView) -> Source:
    if span.path:
        return source_at_path(snapshot, span.path, span.programme)
    if span.source_id not in snapshot.sources:
        raise NotFoundError(f"the index has no source {span.source_id[:200]!r}")
    return snapshot.sources[span.source_id]


def _period(span: ClipSpan, margin: float) -> tuple[int, float]:
    """Gives its start in microseconds since 1970, and its length in seconds."""
    if span.HasField("from_seconds") or span.HasField("to_seconds"):
        raise BadInputError("a channel's clip goes by since and until, and not by seconds")
    if not (span.HasField("since") and span.HasField("until")):
        raise BadInputError("a channel's clip needs both since and until, such as 5m and now")
    since, until = period_of(span)
    return since - round(margin * 1e6), (until - since) / 1e6 + 2 * margin


def _airings(channel: Channel, since: int, seconds: float) -> Iterator[Airing]:
    period = since, since + round(seconds * 1e6)
    for own in Recordings(channel, *period, overlaps=True).stretches(*period):
        yield Airing(own.source, (own.origin - since) / 1e6, (own.end - since) / 1e6)


def _period_notes(channel: Channel, since: int, cuts: list[Cut], gaps: list[Gap]) -> Iterator[str]:
    yield from (_note(channel.name, since, gap) for gap in gaps)
    if not gaps and not cuts:
        yield f"{channel.name}: it has no picture of that moment"
    if gaps and (undated := channel.summary.undated):
        yield f"sources left out for having no air time (see index --aired-at): {undated}"


def _note(channel: str, zero_micros: int, gap: Gap) -> str:
    start = datetime.fromtimestamp(zero_micros / 1e6 + gap.start, UTC).astimezone()
    when = f"{start:%Y-%m-%d %H:%M:%S %Z}"
    return f"{channel}: {round(gap.end - gap.start, 1):g} s from {when} is missing: {gap.cause}"
