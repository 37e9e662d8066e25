"""Makes clips and lists, and sends them in pieces."""

import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from shotsift.api.calls.base import Calls, Wiring
from shotsift.core.cores import available_cores
from shotsift.core.deadline import acquired
from shotsift.core.errors import BadInputError
from shotsift.core.memory import holding, memory_scope
from shotsift.index.store import Index
from shotsift.query.collect.hits import describe
from shotsift.query.engine import SearchEngine
from shotsift.query.transcript.reading import read_transcript
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH, Caption

_PIECE_BYTES = 2**20
_MAX_MARGIN_SECONDS = 600


class ExportCalls(Calls):
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        super().__init__(index, engine, wiring)
        self._conversions = threading.BoundedSemaphore(2 * available_cores())

    def ExportClip(self, request: pb.ExportClipRequest) -> Iterator[pb.FilePiece]:
        from shotsift.footage.play.clips import write_clip

        if not 0 <= (margin := request.margin_seconds) <= _MAX_MARGIN_SECONDS:
            raise BadInputError(f"a clip's margin must be from 0 to {_MAX_MARGIN_SECONDS} seconds")
        snapshot = self.index.snapshot()
        (shot,) = describe([snapshot.find(request.shot)], snapshot)
        source = snapshot.sources[shot.source_id]
        start = request.from_seconds if request.HasField("from_seconds") else shot.start_seconds
        end = request.to_seconds if request.HasField("to_seconds") else shot.end_seconds
        start, end = max(start - margin, 0.0), end + margin
        files, said = self.index.files, self._said(source.source_id, start, end)
        with tempfile.TemporaryDirectory(prefix="shotsift-") as folder:
            clip = Path(folder, "clip.mp4")
            refusal = "too many clips are being made; try again in a moment"
            with acquired(self._conversions, refusal), memory_scope():
                start = write_clip(
                    source, files, start, end, clip, for_preview=request.preview, said=said
                )
            with clip.open("rb") as file:
                for part in iter(lambda: file.read(_PIECE_BYTES), b""):
                    yield pb.FilePiece(content=part, media_type="video/mp4", start_seconds=start)

    def _said(self, source_id: str, start: float, end: float) -> Iterator[Caption]:
        kinds = TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH
        request = pb.GetTranscriptRequest(
            source_id=source_id, from_seconds=start, to_seconds=end, kinds=kinds
        )
        for piece in read_transcript(self.index, request):
            yield from (line.caption for line in piece.lines)

    def ExportList(self, request: pb.ExportListRequest) -> Iterator[pb.FilePiece]:
        from shotsift.footage.export.lists import FORMS

        content = self._list_content(request)
        media_type = FORMS[request.form].media_type
        with holding(len(content)):
            for at in range(0, len(content), _PIECE_BYTES):
                yield pb.FilePiece(content=content[at : at + _PIECE_BYTES], media_type=media_type)

    @memory_scope()
    def _list_content(self, request: pb.ExportListRequest) -> bytes:
        from shotsift.footage.export.lists import export_list

        def thumbnail(hit: pb.Hit) -> bytes | None:
            place = snapshot.locate((hit.source_id, hit.shot_number))
            return place and place[0].table.thumbnail(place[1])

        found, snapshot = self.engine.search(request.search), self.index.snapshot()
        hits = [shot for hit in found.hits for shot in (hit, *hit.following, *hit.repeats)]
        title = request.search.query or "examples"
        return export_list(request.form, hits, title, snapshot.sources, thumbnail)
