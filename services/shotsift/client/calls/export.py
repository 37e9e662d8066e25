"""Writes clips, lists and data to files. Each method returns notes on what its file lacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from shotsift.client.calls.base import Calls
from shotsift.client.exports import Span, export_pieces, listed_shots, save
from shotsift.client.requests import Folder, SearchOptions, listed, search_request
from shotsift.client.results import Hit
from shotsift.v1 import query_pb2 as pb


class ExportCalls(Calls):
    def clip(
        self,
        hit: Hit | str | Span | Sequence[Hit | str | Span],
        path: Folder,
        *,
        margin_seconds: float = 0,
    ) -> list[str]:
        """Writes an MP4 of a hit, a shot's id or a span, or a supercut of several, in order."""
        parts = [hit] if isinstance(hit, Hit | str | Span) else hit
        spans = [(part if isinstance(part, Span) else Span(part)).message() for part in parts]
        request = pb.ExportClipRequest(spans=spans, margin_seconds=margin_seconds)
        return save(self.api.ExportClip(request), Path(path))

    def export(self, hits: Sequence[Hit | str], path: Folder) -> list[str]:
        """Writes exactly these hits as .csv, .jpg, .otio, .edl, .xml, .mp4 or .parquet."""
        return save(export_pieces(self.api, listed(hits), Path(path)), Path(path))

    def export_matches(
        self, query: str, path: Folder, **options: Unpack[SearchOptions]
    ) -> list[str]:
        """Writes a search's hits as `export` does, less those under `min_confidence` or 0.5."""
        search = search_request(query, **options)
        return save(export_pieces(self.api, search, Path(path)), Path(path))

    def export_data(
        self,
        path: Folder,
        hits: Sequence[Hit | str] | None = None,
        *,
        parts: str | Sequence[str] = (),
        concepts: str | Sequence[str] = (),
        **filters: Unpack[SearchOptions],
    ) -> list[str]:
        """Writes Parquet, with a row for each of the hits, or each shot that passes the filters.

        `parts` are some of scores, embeddings and text. `banks` and `concepts` narrow the scores.
        """
        request = pb.ExportDataRequest(
            parts=listed(parts), banks=listed(filters.pop("banks", ())), concepts=listed(concepts)
        )
        if filters:
            request.search.CopyFrom(search_request("", **filters))
        if hits is not None:
            request.shots.extend(shot.shot for shot in listed_shots(listed(hits)))
        return save(self.api.ExportData(request), Path(path))
