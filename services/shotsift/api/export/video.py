"""Makes the clip or the supercut that a request asks for."""

from dataclasses import replace
from pathlib import Path

from shotsift.api.export.hits import matches
from shotsift.api.export.spans import cuts_of, missing_from
from shotsift.core.errors import BadInputError
from shotsift.core.memory import reserve
from shotsift.footage.play.clips import write_clip, write_joined
from shotsift.footage.play.cuts import Cut
from shotsift.index.joined import IndexReader
from shotsift.index.view import IndexView
from shotsift.query.engine import SearchEngine
from shotsift.query.transcript.reading import read_transcript
from shotsift.storage.file_store import FileStore
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH, Caption

# A line is held as it was parsed, as cues, and as samples.
_COPIES = 12
_SECONDS = ("from_seconds", "to_seconds")


def write_video(
    request: pb.ExportClipRequest,
    index: IndexReader,
    files: FileStore,
    engine: SearchEngine,
    output: Path,
    notes: list[str],
) -> float | None:
    """Adds to `notes` what is missing. If it has one cut, returns where that starts."""
    spans, margin = _spans(request, engine, notes), request.margin_seconds
    earlier = len(notes)

    def read(snapshot: IndexView) -> list[Cut]:
        del notes[earlier:]  # It is read again if a merge takes a file away.
        return cuts_of(spans, margin, snapshot, files, notes)

    cuts = [_with_words(cut, index) for cut in index.read(read)]
    start, left_out = None, dict[int, str]()
    if len(cuts) == 1:
        (cut,) = cuts
        span = cut.start_seconds, cut.end_seconds
        start = write_clip(
            cut.source, files, *span, output, for_preview=request.preview, said=cut.said
        )
    else:
        left_out = write_joined(cuts, files, output, for_preview=request.preview)
    for at, cut in enumerate(cuts):
        if at in left_out:
            seconds = round(cut.end_seconds - cut.start_seconds, 1)
            notes.append(f"cut {at + 1}, of {seconds:g} s, is left out: {left_out[at]}")
        else:
            notes += missing_from(cut, files)
    return start


def _spans(
    request: pb.ExportClipRequest, engine: SearchEngine, notes: list[str]
) -> list[pb.ClipSpan]:
    if request.HasField("shot") + bool(request.spans) + request.HasField("search") != 1:
        raise BadInputError("a clip is of a shot, of spans or of a search")
    seconds = {f.name: value for f, value in request.ListFields() if f.name in _SECONDS}
    if request.HasField("shot"):
        return [pb.ClipSpan(shot=request.shot, **seconds)]
    if seconds:
        raise BadInputError("from_seconds and to_seconds go with a shot, or inside a span")
    if request.spans:
        return [*request.spans]
    if not (hits := matches(engine, request.search, notes, with_repeats=False)):
        raise BadInputError("; ".join(reversed(notes[-2:])))
    shots = (pb.ShotRef(source_id=hit.source_id, shot_number=hit.shot_number) for hit in hits)
    return [pb.ClipSpan(shot=shot) for shot in shots]


def _with_words(cut: Cut, index: IndexReader) -> Cut:
    request = pb.GetTranscriptRequest(
        source_id=cut.source.source_id,
        from_seconds=cut.start_seconds,
        to_seconds=cut.end_seconds,
        kinds=(TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH),
    )
    said: list[Caption] = []
    for piece in read_transcript(index, request):
        reserve(_COPIES * piece.ByteSize(), "the subtitles", "ask for a shorter clip")
        said += (line.caption for line in piece.lines)
    return replace(cut, said=said)
