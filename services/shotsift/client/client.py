"""Calls a running `shotsift serve` or `shotsift query`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, Unpack, cast

from shotsift.client.api import Api
from shotsift.client.connection import Connection
from shotsift.client.requests import (
    Folder,
    SearchOptions,
    TranscriptOptions,
    search_request,
    shot_ref,
    transcript_request,
)
from shotsift.client.results import Alert, Hit, Location, Results, Transcript
from shotsift.client.streams import follow_alerts, write_pieces
from shotsift.core.limits import DEFAULT_PORT
from shotsift.v1 import query_pb2 as pb


class Client:
    """Calls a server, and raises a ShotsiftError on failure. `api` has every call, in protobuf."""

    def __init__(
        self,
        address: str = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        timeout_seconds: float = 60,
        token: str = "",
        tls: bool = False,
        ca_file: Path | None = None,
    ) -> None:
        """Connects on first use. `ca_file` implies `tls`, and replaces the usual authorities."""
        self._connection = Connection(address, timeout_seconds, token, tls, ca_file)
        self.api = cast(Api, self._connection)

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        return Results.from_response(self.api.Search(search_request(query, **options)))

    def airtime(
        self,
        query: str,
        *,
        by_day: bool = False,
        time_zone: str = "",
        **options: Unpack[SearchOptions],
    ) -> pb.GetAirtimeResponse:
        search = search_request(query, **options)
        return self.api.GetAirtime(
            pb.GetAirtimeRequest(search=search, by_day=by_day, time_zone=time_zone)
        )

    def status(self) -> pb.GetStatusResponse:
        return self.api.GetStatus(pb.GetStatusRequest())

    def thumbnail(self, hit: Hit) -> bytes:
        """Returns the hit's thumbnail as JPEG."""
        return self.api.GetThumbnail(shot_ref(hit)).jpeg

    def frame(self, hit: Hit, number: int) -> bytes:
        """Returns one of the frames that the hit was scored on, as JPEG."""
        return self.api.GetFrame(pb.GetFrameRequest(shot=shot_ref(hit), frame=number)).jpeg

    def locate(self, hit: Hit, query: str = "", **options: Unpack[SearchOptions]) -> list[Location]:
        """Says where in the hit's frames each of that search's terms matched best."""
        request = pb.LocateTermsRequest(search=search_request(query, **options), shot=shot_ref(hit))
        return [*map(Location.of, self.api.LocateTerms(request).terms)]

    def transcript(
        self, source: Hit | Folder | None = None, **options: Unpack[TranscriptOptions]
    ) -> Transcript:
        """Gives the stored text of a hit's source, of a file at the server, or of a `channel`."""
        request = transcript_request(source, **options)
        return Transcript.from_responses(self.api.GetTranscript(request))

    def clip(self, hit: Hit, path: Path, *, margin_seconds: float = 0) -> None:
        """Writes the hit's shot to an MP4 file, with its subtitles and a margin on either side."""
        request = pb.ExportClipRequest(shot=shot_ref(hit), margin_seconds=margin_seconds)
        write_pieces(self.api.ExportClip(request), path)

    def save_query(self, name: str, query: str, **options: Unpack[SearchOptions]) -> str:
        """Saves a standing query, and returns how it was read."""
        saved = self.api.SaveQuery(
            pb.SavedQuery(name=name, search=search_request(query, **options))
        )
        return next((query.interpretation for query in saved.queries if query.interpretation), "")

    def watch(self, names: Sequence[str] = (), *, after: int | None = None) -> Iterator[Alert]:
        """Yields the alerts from the first `next` on, or those after `after`, through outages."""
        for response in follow_alerts(self.api, pb.WatchRequest(names=names, after=after)):
            yield from map(Alert.from_message, response.alerts)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
