"""Makes clips, lists and data, and sends them in pieces. Their libraries load on first use."""

import json
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from shotsift.api.calls.base import Calls, Wiring
from shotsift.api.export.hits import listed_hits, matches
from shotsift.core.cores import available_cores
from shotsift.core.deadline import acquired
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_QUERY_CHARACTERS
from shotsift.core.memory import holding, memory_scope
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.query.engine import SearchEngine
from shotsift.v1 import query_pb2 as pb

_PIECE_BYTES = 2**20
# Over HTTP the notes are a header, for which proxies allow about 4 KB.
_NOTES_BYTES = 3000


class ExportCalls(Calls):
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        super().__init__(index, engine, wiring)
        self._conversions = threading.BoundedSemaphore(2 * available_cores())

    def ExportClip(self, request: pb.ExportClipRequest) -> Iterator[pb.FilePiece]:
        from shotsift.api.export.video import write_video

        with tempfile.TemporaryDirectory(prefix="shotsift-") as folder:
            clip, notes = Path(folder, "clip.mp4"), list[str]()
            refusal = "too many clips are being made; try again in a moment"
            with acquired(self._conversions, refusal), memory_scope():
                start = write_video(
                    request, self.whole, self.wiring.footage, self.engine, clip, notes
                )
            with clip.open("rb") as file:
                parts = iter(lambda: file.read(_PIECE_BYTES), b"")
                yield from _pieces(parts, "video/mp4", notes, start)

    def ExportList(self, request: pb.ExportListRequest) -> Iterator[pb.FilePiece]:
        from shotsift.footage.export.lists import format_of

        media_type = format_of(request.form).media_type
        content, notes = self._list_content(request)
        with holding(len(content)):
            yield from _pieces([content], media_type, notes)

    def ExportData(self, request: pb.ExportDataRequest) -> Iterator[pb.FilePiece]:
        from shotsift.api.export.data import export_data

        notes: list[str] = []
        with closing(export_data(request, self.whole, self.engine, notes)) as parts:
            yield from _pieces(parts, "application/vnd.apache.parquet", notes)

    @memory_scope()
    def _list_content(self, request: pb.ExportListRequest) -> tuple[bytes, list[str]]:
        from shotsift.footage.export.lists import export_list

        if request.HasField("search") == bool(request.shots):
            raise BadInputError("a list is of a search or of shots")
        name = request.name or request.search.query or ("shots" if request.shots else "examples")
        searched: list[str] = []
        found = [] if request.shots else matches(self.engine, request.search, searched)

        def read(snapshot: IndexView) -> tuple[bytes, list[str]]:
            notes = [*searched]
            hits = listed_hits(request.shots, snapshot, notes) or found
            return export_list(request.form, hits, name[:MAX_QUERY_CHARACTERS], snapshot), notes

        return self.whole.read(read)


def _pieces(
    parts: Iterable[bytes], media_type: str, notes: list[str], start: float | None = None
) -> Iterator[pb.FilePiece]:
    """The notes are read once the first part has come."""
    is_first = True
    for part in parts:
        for at in range(0, len(part), _PIECE_BYTES):
            yield pb.FilePiece(
                content=part[at : at + _PIECE_BYTES],
                media_type=media_type,
                start_seconds=start,
                notes=_fitted(notes) if is_first else (),
            )
            is_first = False


def _fitted(notes: list[str]) -> Iterator[str]:
    room = _NOTES_BYTES
    for at, note in enumerate(notes := [*dict.fromkeys(notes)]):
        if (room := room - len(json.dumps(note))) < 0:
            yield f"and {len(notes) - at:,} more"
            return
        yield note
