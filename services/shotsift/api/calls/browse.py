"""Shows what the index holds, without a query."""

import threading
from collections.abc import Iterator

from shotsift.api.calls.base import Calls, Wiring
from shotsift.core.cores import available_cores
from shotsift.core.deadline import acquired
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.query.browse.concepts import ConceptTable
from shotsift.query.browse.listing import list_sources
from shotsift.query.browse.shot import describe_shot
from shotsift.query.browse.timeline import read_timeline
from shotsift.query.engine import SearchEngine
from shotsift.query.transcript.reading import read_transcript
from shotsift.v1 import query_pb2 as pb

# A page may ask for a frame of each of its hits at once.
_STILL_WAIT_SECONDS = 15


class BrowseCalls(Calls):
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        super().__init__(index, engine, wiring)
        self._stills = threading.BoundedSemaphore(available_cores())
        self._concept_table: ConceptTable | None = None

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return self.wiring.read_status(request.brief)

    def GetThumbnail(self, request: pb.ShotRef) -> pb.GetThumbnailResponse:
        def read(snapshot: Snapshot) -> bytes:
            segment, row = snapshot.find(request)
            return segment.table.thumbnail(row)

        return pb.GetThumbnailResponse(jpeg=self.index.read(read))

    def GetFrame(self, request: pb.GetFrameRequest) -> pb.GetFrameResponse:
        from shotsift.footage.play.stills import frame_still

        def read(snapshot: Snapshot) -> pb.GetFrameResponse:
            place = snapshot.find(request.shot)
            still = frame_still(snapshot, self.wiring.footage, place, request.frame)
            return pb.GetFrameResponse(
                jpeg=still.jpeg(), origin=still.origin, seconds=still.seconds
            )

        refusal = "too many frames are being decoded; try again in a moment"
        with acquired(self._stills, refusal, _STILL_WAIT_SECONDS):
            return self.index.read(read)

    def GetShot(self, request: pb.ShotRef) -> pb.GetShotResponse:
        from shotsift.footage.play.cuts import has_footage

        def read(snapshot: Snapshot) -> pb.GetShotResponse:
            found = describe_shot(snapshot.find(request), snapshot, self._concepts(snapshot))
            shot, files = found.shot, self.wiring.footage
            source = snapshot.sources[shot.source_id]
            found.playable = has_footage(source, files, shot.start_seconds, shot.end_seconds)
            if not found.playable:
                found.frames.extend(KeptFrames(files).get(shot.source_id, shot.shot_number))
            return found

        return self.index.read(read)

    def GetTranscript(self, request: pb.GetTranscriptRequest) -> Iterator[pb.GetTranscriptResponse]:
        return read_transcript(self.whole, request)

    def GetTimeline(self, request: pb.GetTimelineRequest) -> pb.GetTimelineResponse:
        return self.whole.read(lambda now: read_timeline(request, now, self._concepts(now)))

    def ListSources(self, request: pb.ListSourcesRequest) -> pb.ListSourcesResponse:
        return self.index.read(lambda snapshot: list_sources(request, snapshot))

    def _concepts(self, snapshot: IndexView) -> ConceptTable:
        table = self._concept_table
        if table is None or table.banks is not snapshot.banks:
            table = self._concept_table = ConceptTable(snapshot, self.index.checked_path)
        return table
