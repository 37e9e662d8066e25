"""A result list as a file: a table, a contact sheet or a timeline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shotsift.core.errors import BadInputError
from shotsift.core.memory import reserve
from shotsift.core.records import all_text
from shotsift.footage.export.edl import edl_bytes
from shotsift.footage.export.entries import (
    TEXT_FACTS,
    ListEntry,
    aired_at,
    entries_of,
    known,
    said,
    text_facts,
)
from shotsift.footage.export.fcp import fcp_bytes
from shotsift.footage.export.sheet import sheet_bytes
from shotsift.footage.export.spreadsheet import Cell, csv_bytes
from shotsift.footage.export.timelines import otio_bytes
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import Hit


class ListFormat(NamedTuple):
    media_type: str
    # The memory that it takes to write a hit, beside its captions.
    hit_bytes: int
    most_hits: float = math.inf


FORMS = {
    "csv": ListFormat("text/csv; charset=utf-8", 3_000),
    "sheet": ListFormat("image/jpeg", 3_000, 1000),
    "otio": ListFormat("application/json", 14_000),
    "edl": ListFormat("text/plain; charset=utf-8", 3_000, 999),
    # Its adapter takes time by the square of the hits.
    "xml": ListFormat("application/xml", 60_000, 999),
}
# Text is held several times over, at up to four bytes a character.
_CHARACTER_BYTES = 16
_COLUMNS = (
    "rank shot_id source channel start end aired_at score timecode_in timecode_out said note"
).split()


def format_of(form: str) -> ListFormat:
    if form not in FORMS:
        choices = ", ".join(FORMS)
        raise BadInputError(f"a list cannot be exported as {form[:200]!r}; choose {choices}")
    return FORMS[form]


def export_list(form: str, hits: Sequence[Hit], title: str, snapshot: IndexView) -> bytes:
    """Returns the hits as a file. It opens each of their videos once, to read its timecode."""

    def thumbnail(hit: Hit) -> bytes | None:
        place = snapshot.locate((hit.source_id, hit.shot_number))
        return place and place[0].table.thumbnail(place[1])

    if len(hits) > (most := format_of(form).most_hits):
        raise BadInputError(
            f"a list as {form} holds at most {most:,} hits, not {len(hits):,}; "
            "ask for fewer, or for csv or otio"
        )
    characters = sum(len(caption.text) for hit in hits for caption in all_text(hit))
    characters += sum(len(hit.quotes[0].text) for hit in hits if hit.quotes)
    size = len(hits) * FORMS[form].hit_bytes + characters * _CHARACTER_BYTES
    reserve(size, f"a list of {len(hits):,} shots as {form}", "ask for fewer hits")
    entries = entries_of(hits, snapshot)
    if form == "csv":
        return csv_bytes([*_COLUMNS, *TEXT_FACTS, "confidence", "title"], map(_row, entries))
    if form == "sheet":
        return sheet_bytes(entries, title, thumbnail)
    return {"otio": otio_bytes, "edl": edl_bytes, "xml": fcp_bytes}[form](entries, title)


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
        known(hit.score),
        *entry.timecodes(),
        said(hit),
        entry.note,
        *text_facts(hit).values(),
        known(hit.confidence),
        hit.title,
    ]
