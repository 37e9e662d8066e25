"""Writes clips, lists and data to files."""

from pathlib import Path

from shotsift.client.calls.base import Calls
from shotsift.client.requests import (
    shot_ref,
)
from shotsift.client.results import Hit
from shotsift.client.streams import write_pieces
from shotsift.v1 import query_pb2 as pb


class ExportCalls(Calls):
    def clip(self, hit: Hit, path: Path, *, margin_seconds: float = 0) -> None:
        """Writes the hit's shot to an MP4 file, with its subtitles and a margin on either side."""
        request = pb.ExportClipRequest(shot=shot_ref(hit), margin_seconds=margin_seconds)
        write_pieces(self.api.ExportClip(request), path)
