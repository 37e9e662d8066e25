"""Writes hits to a file, in the form that its suffix names."""

from collections.abc import Sequence
from pathlib import Path

from shotsift.cli.text import say
from shotsift.client.api import Api
from shotsift.client.exports import export_pieces, save
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import Hit, SearchRequest, ShotRef

EXPORT_HELP = (
    "write the matches as .csv, .jpg (a contact sheet), .otio, .edl, .xml (Final Cut Pro 7), "
    ".mp4 (a supercut) or .parquet"
)


def export_hits(api: Api, hits: SearchRequest | Sequence[Hit | ShotRef], path: Path) -> None:
    if path.suffix.lower() == ".mp4":
        check_free(path)
    report(save(export_pieces(api, hits, path), path), path)


def check_free(path: Path) -> None:
    """Refuses to write over a video, which might be the very one that is cut."""
    if path.exists():
        raise BadInputError(f"{path}: it is already there; choose another name")


def report(notes: Sequence[str], path: Path) -> None:
    for note in notes:
        say(f"note: {note}")
    say(f"wrote {path}")
