"""Shows what the index holds, without a query."""

from typing import Unpack

from shotsift.client.calls.base import Calls
from shotsift.client.requests import (
    Folder,
    TranscriptOptions,
    shot_ref,
    transcript_request,
)
from shotsift.client.results import Hit, Transcript
from shotsift.v1 import query_pb2 as pb


class BrowseCalls(Calls):
    def status(self) -> pb.GetStatusResponse:
        return self.api.GetStatus(pb.GetStatusRequest())

    def thumbnail(self, hit: Hit) -> bytes:
        """Returns the hit's thumbnail as JPEG."""
        return self.api.GetThumbnail(shot_ref(hit)).jpeg

    def frame(self, hit: Hit, number: int) -> bytes:
        """Returns one of the frames that the hit was scored on, as JPEG."""
        return self.api.GetFrame(pb.GetFrameRequest(shot=shot_ref(hit), frame=number)).jpeg

    def transcript(
        self, source: Hit | Folder | None = None, **options: Unpack[TranscriptOptions]
    ) -> Transcript:
        """Gives the stored text of a hit's source, of a file at the server, or of a `channel`."""
        request = transcript_request(source, **options)
        return Transcript.from_responses(self.api.GetTranscript(request))
