"""Builds the requests for exports, and saves their answers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from shotsift.client.api import Api
from shotsift.client.requests import Folder, file_path, shot_ref, timestamp
from shotsift.client.results import Hit
from shotsift.client.streams import write_pieces
from shotsift.core.errors import BadInputError
from shotsift.core.times import Time
from shotsift.v1 import query_pb2 as pb

_LISTS = {"csv": "csv", "jpg": "sheet", "jpeg": "sheet", "otio": "otio", "edl": "edl", "xml": "xml"}

# A hit of either kind, a reference, or a shot's id.
Pick = Hit | pb.Hit | pb.ShotRef | str


@dataclass(frozen=True)
class Span:
    """A stretch of video: of a hit, a shot's id, a `file` at the server, or a `channel`.

    `start` and `end` are seconds of the source. A channel goes by `since` and `until`.
    """

    shot: Hit | str | None = None
    _: KW_ONLY
    file: Folder | None = None
    programme: int = 0
    start: float | None = None
    end: float | None = None
    channel: str = ""
    since: Time | None = None
    until: Time | None = None

    def message(self) -> pb.ClipSpan:
        if not 0 <= self.programme < 2**16:
            raise BadInputError(f"a programme's number cannot be {self.programme}")
        return pb.ClipSpan(
            shot=None if self.shot is None else shot_ref(self.shot),
            path=b"" if self.file is None else file_path(self.file),
            programme=self.programme,
            from_seconds=self.start,
            to_seconds=self.end,
            channel=self.channel,
            since=timestamp(self.since),
            until=timestamp(self.until),
        )


def export_pieces(
    api: Api, hits: pb.SearchRequest | Sequence[Pick], path: Path
) -> Iterator[pb.FilePiece]:
    """Asks for a search's matches, or for exactly these hits, in the form of the path's suffix."""
    search, shots = (hits, []) if isinstance(hits, pb.SearchRequest) else (None, listed_shots(hits))
    suffix = path.suffix.lower().removeprefix(".")
    if suffix == "mp4":
        spans = [pb.ClipSpan(shot=listed.shot) for listed in shots]
        return api.ExportClip(pb.ExportClipRequest(search=search, spans=spans))
    if suffix == "parquet":
        return api.ExportData(pb.ExportDataRequest(search=search, shots=[s.shot for s in shots]))
    if suffix not in _LISTS:
        choices = ", ".join(f".{name}" for name in (*_LISTS, "mp4", "parquet"))
        raise BadInputError(f"{path}: the name must end in one of {choices}")
    return api.ExportList(pb.ExportListRequest(search=search, shots=shots, form=_LISTS[suffix]))


def listed_shots(picks: Sequence[Pick]) -> list[pb.ListedShot]:
    """The later steps of a sequence follow their hit, and share its score and confidence."""
    if not picks:
        raise BadInputError("there is no shot to export")
    shots = []
    for pick in picks:
        if isinstance(pick, str | pb.ShotRef):
            shots.append(pb.ListedShot(shot=shot_ref(pick) if isinstance(pick, str) else pick))
            continue
        steps: list[Hit | pb.Hit] = [pick, *pick.following]
        for step in steps:
            shot = pb.ShotRef(source_id=step.source_id, shot_number=step.shot_number)
            shots.append(listed := pb.ListedShot(shot=shot, quote=_first_quote(step)))
            if pick.score or pick.confidence:  # A browsed shot has neither.
                listed.score, listed.confidence = pick.score, pick.confidence
    return shots


def save(pieces: Iterable[pb.FilePiece], path: Path) -> list[str]:
    """Writes the file whole or not at all, and returns its notes."""
    notes: list[str] = []

    def noted() -> Iterator[pb.FilePiece]:
        for piece in pieces:
            notes.extend(piece.notes)
            yield piece

    write_pieces(noted(), path)
    return notes


def _first_quote(hit: Hit | pb.Hit) -> pb.Quote | None:
    if not hit.quotes:
        return None
    if isinstance(quote := hit.quotes[0], pb.Quote):
        return quote
    marks = [pb.Quote.Mark(start=start, end=end) for start, end in quote.marks]
    return pb.Quote(text=quote.text, marks=marks, marked_seconds=quote.marked, track=quote.track)
