"""Streams a transcript, a few shots at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.records import KIND_NAMES, word_spans
from shotsift.index.joined import IndexReader
from shotsift.index.lines import Line, ShotText, whole_lines
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Snapshot
from shotsift.query.transcript.coverage import Coverage
from shotsift.query.transcript.span import REACH_SECONDS, Span, span_of
from shotsift.v1.query_pb2 import GetTranscriptRequest, GetTranscriptResponse, TranscriptLine
from shotsift.v1.records_pb2 import Caption, TextKind
from shotsift.v1.storage_pb2 import Text

_BATCH_SHOTS = 128
_PIECE_BYTES = 2**18
_TRACKS_NAMED = 20

_Kinds = Sequence[TextKind.ValueType]


class _StoredShot(NamedTuple):
    number: int
    start_seconds: float
    end_seconds: float
    # The serialized `Text` of each kind that it has.
    texts: dict[TextKind.ValueType, bytes]


def read_transcript(
    index: IndexReader, request: GetTranscriptRequest
) -> Iterator[GetTranscriptResponse]:
    """Yields at least one message. The last has the notes."""
    if unknown := set(request.kinds) - KIND_NAMES.keys():
        raise BadInputError(f"there is no kind of text {min(unknown)}")
    span, kinds = span_of(request, index.snapshot()), sorted(set(request.kinds or KIND_NAMES))
    coverage, wanted = Coverage(span, kinds), {track.casefold() for track in request.tracks}
    piece, size, tracks = GetTranscriptResponse(), 0, set[str]()
    for line in whole_lines(_shots(index, span, kinds, coverage)):
        caption = line.caption
        if caption.end_seconds > span.start_seconds and caption.start_seconds < span.end_seconds:
            tracks.add(caption.track)
            if not wanted or caption.track.casefold() in wanted:
                size += _add(line, piece).ByteSize()
                if size > _PIECE_BYTES:
                    yield piece
                    piece, size = GetTranscriptResponse(), 0
    piece.notes.extend([*span.notes, *coverage.notes(is_channel=bool(request.channel))])
    if tracks and (absent := wanted - {track.casefold() for track in tracks}):
        present = ", ".join(sorted(tracks)[:_TRACKS_NAMED])
        piece.notes.append(f"there is no track {min(absent)[:200]!r}, only {present}")
    yield piece


def _shots(index: IndexReader, span: Span, kinds: _Kinds, coverage: Coverage) -> Iterator[ShotText]:
    """Each batch has its own snapshot, since a merge may delete files under a slow reader."""
    for source, shift, first in span.sources:
        start, end = span.start_seconds - shift, span.end_seconds - shift
        start, end = max(start - REACH_SECONDS, first), end + REACH_SECONDS
        read = partial(_batch, source.source_id, start, end, kinds)
        after = 0
        while batch := index.read(partial(read, after)):
            for _, start, end, texts in batch:
                check_time()
                captions: Iterable[Caption] = Text.FromString(b"".join(texts.values())).captions
                if start < first:
                    start, captions = first, [*_from(first, captions)]
                coverage.add(start + shift, end + shift, texts)
                yield ShotText(source, shift, start, end, captions)
            after = batch[-1].number


def _from(seconds: float, captions: Iterable[Caption]) -> Iterator[Caption]:
    """Cuts off what comes before a moment, as a cut there would."""
    for caption in captions:
        if earlier := sum(word.start_seconds < seconds for word in caption.words):
            starts = [*(start for start, _ in word_spans(caption)), len(caption.text)]
            caption.text = caption.text[starts[earlier] :]
            del caption.words[:earlier]
        if caption.text and caption.end_seconds > seconds:
            caption.start_seconds = max(caption.start_seconds, seconds)
            yield caption


def _batch(
    source_id: str, start: float, end: float, kinds: _Kinds, after: int, snapshot: Snapshot
) -> list[_StoredShot]:
    """Reads the next of the source's shots that lie between two times, after shot `after`."""
    places = []
    for segment in snapshot.segments_of(source_id):
        table = segment.table
        rows = table.rows_by_source[source_id]
        part = slice(rows.start, rows.stop)
        numbers = table.numbers[part]
        is_next = (numbers > after) & (table.ends[part] > start) & (table.starts[part] < end)
        found = is_next.nonzero()[0][:_BATCH_SHOTS].tolist()
        places += [(int(numbers[at]), segment, rows[at]) for at in found]
    shots, layers = [], [(kind, TEXT_LAYERS[kind]) for kind in kinds]
    for number, segment, row in nsmallest(_BATCH_SHOTS, places, key=lambda place: place[0]):
        known = {
            kind: text
            for kind, name in layers
            if name in segment.messages and (text := segment.message(name, row)) is not None
        }
        shots.append(_StoredShot(number, *segment.table.facts(row)[3:], known))
    return shots


def _add(line: Line, piece: GetTranscriptResponse) -> TranscriptLine:
    source, seconds = line.shot.source, round(line.caption.start_seconds - line.shot.shift, 3)
    message = piece.lines.add(
        source_id=source.source_id, source_seconds=seconds, caption=line.caption
    )
    if source.HasField("aired_at"):
        # `ToMicroseconds` and `FromMicroseconds` are slow, for a call on every line.
        zero, aired = source.aired_at, message.aired_at
        whole, micros = divmod(zero.nanos // 1000 + round(seconds * 1e6), 10**6)
        aired.seconds, aired.nanos = zero.seconds + whole, 1000 * micros
    return message
