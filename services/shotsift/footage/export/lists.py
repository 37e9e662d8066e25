"""A result list as a file: a table, a contact sheet or a timeline."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shotsift.core.errors import BadInputError
from shotsift.core.memory import reserve
from shotsift.core.records import all_text
from shotsift.footage.export.entries import (
    TEXT_FACTS,
    ListEntry,
    aired_at,
    entries_of,
    said,
    text_facts,
)
from shotsift.footage.export.sheet import sheet_bytes
from shotsift.footage.export.spreadsheet import Cell, csv_bytes
from shotsift.footage.export.timelines import edl_bytes, otio_bytes
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Source


class ListFormat(NamedTuple):
    media_type: str
    # The memory that it takes to write a hit, beside its captions.
    hit_bytes: int


FORMS = {
    "csv": ListFormat("text/csv; charset=utf-8", 3_000),
    "sheet": ListFormat("image/jpeg", 3_000),
    "otio": ListFormat("application/json", 14_000),
    "edl": ListFormat("text/plain; charset=utf-8", 3_000),
}
# Text is held several times over, at up to four bytes a character.
_CHARACTER_BYTES = 16
_COLUMNS = (
    "rank shot_id source channel start end aired_at score timecode_in timecode_out said note"
).split()


def export_list(
    form: str,
    hits: Sequence[Hit],
    title: str,
    sources: Mapping[str, Source],
    thumbnail: Callable[[Hit], bytes | None],
) -> bytes:
    """Returns the hits as a file. It opens each of their videos once, to read its timecode."""
    if form not in FORMS:
        raise BadInputError(f"a list cannot be exported as {form!r}; choose {', '.join(FORMS)}")
    characters = sum(len(caption.text) for hit in hits for caption in all_text(hit))
    characters += sum(len(hit.quotes[0].text) for hit in hits if hit.quotes)
    size = len(hits) * FORMS[form].hit_bytes + characters * _CHARACTER_BYTES
    reserve(size, f"a list of {len(hits):,} shots as {form}", "ask for fewer hits")
    entries = entries_of(hits, sources)
    if form == "csv":
        return csv_bytes([*_COLUMNS, *TEXT_FACTS], map(_row, entries))
    if form == "sheet":
        return sheet_bytes(entries, title, thumbnail)
    return (otio_bytes if form == "otio" else edl_bytes)(entries, title)


def _row(entry: ListEntry) -> list[Cell]:
    hit, aired = entry.hit, aired_at(entry.hit)
    return [
        entry.rank,
        hit.shot_id,
        hit.source,
        hit.channel,
        hit.start_seconds,
        hit.end_seconds,
        aired.isoformat(timespec="milliseconds").replace("+00:00", "Z") if aired else "",
        hit.score,
        *entry.timecodes,
        said(hit),
        entry.reel.note,
        *text_facts(hit).values(),
    ]
