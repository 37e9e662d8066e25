"""Asks the disk at once for all that describing some shots will read, in place of bit by bit."""

from collections.abc import Sequence

from shotsift.core.arrays import Rows
from shotsift.index.files import in_blocks
from shotsift.index.mapping import fetch_unless_cached
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.strings import Strings


def fetch_shots(places: Sequence[Place]) -> None:
    """Covers their numbers, times, ids and text."""
    parts = [(segment, rows) for segment, _, rows in by_segment(places)]
    fetch_unless_cached(sorted(parts, key=lambda part: part[0].table.newest_micros), _fetch)


def _fetch(parts: Sequence[tuple[Segment, Rows]]) -> None:
    wanted = []
    for segment, rows in parts:
        arrays = segment.table.arrays
        for name in ("numbers", "starts", "ends"):
            in_blocks(arrays, name).fetch(rows, rows + 1)
        if "hits" in arrays:  # In format 2, asking for the layers of text would read them whole.
            continue
        wanted.append((Strings(arrays, "ids"), rows))
        for layer in (x for name in TEXT_LAYERS.values() for x in segment.messages.get(name, ())):
            wanted.append((layer.messages, segment.listed(segment.find(layer, rows)[1])))
    for strings, some in wanted:
        strings.fetch_offsets(some)
    for strings, some in wanted:
        strings.fetch(some)
