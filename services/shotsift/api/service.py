"""The API over an index in this process. gRPC, the page and the command line all call it."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shotsift.alerts.log import AlertLog
from shotsift.core.cores import available_cores
from shotsift.core.deadline import acquired, check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import holding, memory_scope
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query import saving
from shotsift.query.collect.hits import describe
from shotsift.query.engine import SearchEngine
from shotsift.query.locating import locate_terms
from shotsift.query.transcript.reading import read_transcript
from shotsift.storage.catalog import Catalog
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH, Caption

_NEIGHBOURS = 4
_PIECE_BYTES = 2**20
_MAX_MARGIN_SECONDS = 600
# Training holds the writer for as long as it scores stored shots.
_WRITER_WAIT_SECONDS = 15
# A page may ask for a frame of each of its hits at once.
_STILL_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Wiring:
    """What the calls need that depends on the settings."""

    # Takes "catalog" or "alerts".
    open_catalog: Callable[[str], Catalog]
    # Takes whether to leave the sources out.
    read_status: Callable[[bool], pb.GetStatusResponse]
    # Takes the index to write to.
    train: Callable[[pb.TrainConceptRequest, Index], pb.TrainConceptResponse]


class QueryService:
    """It is safe to share between threads. The code for video is imported on first use."""

    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        self.index = index
        self.engine = engine
        self._wiring = wiring
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._written: Index | None = None
        self._alerts: AlertLog | None = None
        self._conversions = threading.BoundedSemaphore(2 * available_cores())
        self._stills = threading.BoundedSemaphore(available_cores())

    @property
    def alerts(self) -> AlertLog:
        with self._lock:
            self._alerts = self._alerts or AlertLog(self._wiring.open_catalog("alerts"))
            return self._alerts

    def close(self) -> None:
        for opened in (self.engine.looks, self._alerts, self._written):
            if opened:
                opened.close()

    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        return self.engine.search(request)

    def FindConcepts(self, request: pb.FindConceptsRequest) -> pb.FindConceptsResponse:
        return self.engine.find_concepts(request)

    def GetAirtime(self, request: pb.GetAirtimeRequest) -> pb.GetAirtimeResponse:
        return self.engine.airtime(request)

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return self._wiring.read_status(request.brief)

    def GetThumbnail(self, request: pb.ShotRef) -> pb.GetThumbnailResponse:
        def read(snapshot: Snapshot) -> bytes:
            segment, row = snapshot.find(request)
            return segment.table.thumbnail(row)

        return pb.GetThumbnailResponse(jpeg=self.index.read(read))

    def GetFrame(self, request: pb.GetFrameRequest) -> pb.GetFrameResponse:
        from shotsift.footage.play.stills import frame_still

        def read(snapshot: Snapshot) -> pb.GetFrameResponse:
            place = snapshot.find(request.shot)
            still = frame_still(snapshot, self.index.files, place, request.frame)
            return pb.GetFrameResponse(
                jpeg=still.jpeg(), origin=still.origin, seconds=still.seconds
            )

        refusal = "too many frames are being decoded; try again in a moment"
        with acquired(self._stills, refusal, _STILL_WAIT_SECONDS):
            return self.index.read(read)

    def LocateTerms(self, request: pb.LocateTermsRequest) -> pb.LocateTermsResponse:
        planner, locate = self.engine.planner, self.index.checked_path
        return self.index.read(lambda snapshot: locate_terms(request, snapshot, planner, locate))

    def GetShot(self, request: pb.ShotRef) -> pb.GetShotResponse:
        from shotsift.footage.play.clips import has_footage

        def read(snapshot: Snapshot) -> pb.GetShotResponse:
            (shot,) = describe([snapshot.find(request)], snapshot)
            numbers = range(shot.shot_number - _NEIGHBOURS, shot.shot_number + _NEIGHBOURS + 1)
            places = [at for number in numbers if (at := snapshot.locate((shot.source_id, number)))]
            around, files = describe(places, snapshot), self.index.files
            source = snapshot.sources[shot.source_id]
            playable = has_footage(source, files, shot.start_seconds, shot.end_seconds)
            return pb.GetShotResponse(
                shot=shot,
                before=[hit for hit in around if hit.shot_number < shot.shot_number],
                after=[hit for hit in around if hit.shot_number > shot.shot_number],
                playable=playable,
                frames=[] if playable else KeptFrames(files).get(shot.source_id, shot.shot_number),
            )

        return self.index.read(read)

    def GetTranscript(self, request: pb.GetTranscriptRequest) -> Iterator[pb.GetTranscriptResponse]:
        return read_transcript(self.index, request)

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
        for piece in self.GetTranscript(request):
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

        found, snapshot = self.Search(request.search), self.index.snapshot()
        hits = [shot for hit in found.hits for shot in (hit, *hit.following, *hit.repeats)]
        title = request.search.query or "examples"
        return export_list(request.form, hits, title, snapshot.sources, thumbnail)

    def TrainConcept(self, request: pb.TrainConceptRequest) -> pb.TrainConceptResponse:
        with self._writer() as index:
            return self._wiring.train(request, index)

    def SaveQuery(self, request: pb.SavedQuery) -> pb.SavedQueries:
        with self._writer() as index:
            return saving.save_query(index, request, self.engine.planner)

    def DeleteQuery(self, request: pb.DeleteQueryRequest) -> pb.SavedQueries:
        with self._writer() as index:
            saving.delete_query(index, request.name)
            return saving.list_queries(index.snapshot())

    def ListQueries(self, request: pb.ListQueriesRequest) -> pb.SavedQueries:
        return saving.list_readings(self.index.snapshot(), self.engine.planner)

    def Watch(self, request: pb.WatchRequest) -> Iterator[pb.WatchResponse]:
        return self.alerts.watch(request)

    @contextmanager
    def _writer(self) -> Iterator[Index]:
        """Gives an Index for writing, apart from the one that searches read, so none waits."""
        refusal = "a concept is being trained, or a query saved; try again later"
        with acquired(self._writing, refusal, _WRITER_WAIT_SECONDS):
            check_time()
            self._written = self._written or Index(
                self._wiring.open_catalog("catalog"), self.index.files
            )
            yield self._written
