"""Makes one segment from rows of others, to merge them or to leave shots out.

The large arrays are copied a piece at a time, straight from the old files to the new ones.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Any

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.copies import Write
from shotsift.index.files import ArrayDict
from shotsift.index.gathering import Picks, gather_embeddings, gather_scores, gather_strings
from shotsift.index.records import EMBEDDINGS, TEXT_LAYERS, is_bank
from shotsift.index.segment import Segment
from shotsift.indexer.sealing import write_files
from shotsift.v1.storage_pb2 import SegmentManifest

# Sealed segments, each with some of its rows in rising order.
Parts = Sequence[tuple[Segment, Rows]]


@contextmanager
def kept_sound(files: Set[str], check: Callable[[str], object]) -> Iterator[None]:
    """Checks files before and after they are read. Copied damage would get a new checksum."""
    for file in files:
        check(file)
    yield
    for file in files:
        check(file)


def copy_sources(segment: Segment, source_ids: Iterable[str], write: Write) -> SegmentManifest:
    """Writes these sources' shots as a new segment, with the same scores. It must have some."""
    return rewrite([(segment, np.flatnonzero(segment.table.rows_of_sources(source_ids)))], write)


def rewrite(parts: Parts, write: Write) -> SegmentManifest:
    """Writes the rows as a new segment. Scores are rounded again only if there are several."""
    sources, table, new_rows = _table(parts)
    shares: dict[tuple[str, int], list[tuple[Any, Rows, Rows]]] = defaultdict(list)
    for (segment, rows), moved in zip(parts, new_rows, strict=True):
        for number, (name, layer) in enumerate(segment.layers()):
            among, places = segment.find(layer, rows)
            assert not isinstance(places, slice)
            if len(places):
                stays_apart = is_bank(name) and len(parts) == 1
                shares[name, number if stays_apart else 0].append((layer, places, moved[among]))
    layers = ((name, _layer(name, some)) for (name, _), some in shares.items())
    manifest = write_files(sources, table, layers, write)
    manifest.merges = max(segment.merges for segment, _ in parts) + (len(parts) > 1)
    return manifest


def _table(parts: Parts) -> tuple[dict[str, int], ArrayDict, list[Rows]]:
    """Gives each source's count of shots, the table's arrays, and each part's new rows."""
    ids = [source_id for segment, rows in parts for source_id in segment.table.source_ids(rows)]
    ranks = {source_id: rank for rank, source_id in enumerate(sorted(set(ids)))}
    numbers = np.concatenate([segment.table.numbers[rows] for segment, rows in parts])
    order = np.lexsort((numbers, np.array([*map(ranks.__getitem__, ids)])))
    new_rows = np.split(
        order.argsort(), np.cumsum([len(rows) for _, rows in parts[:-1]], dtype=int)
    )
    picks = Picks([(s.table.arrays, r, new) for (s, r), new in zip(parts, new_rows, strict=True)])
    table: ArrayDict = {
        name: picks.take([arrays[name] for arrays in picks.parts])
        for name in ("numbers", "starts", "ends", "stored")
    }
    # Format 2 has no counts, and a segment may have lost its embeddings to damage.
    counts = [np.maximum(s.frame_counts, s.count_embeddings()) for s, _ in parts]
    table["frames"] = picks.take(counts)
    table |= gather_strings(picks, "ids", is_lazy=False)
    table |= gather_strings(picks, "thumbnails", is_lazy=True)
    return dict(sorted(Counter(ids).items())), table, new_rows


def _layer(name: str, shares: Sequence[tuple[Any, Rows, Rows]]) -> ArrayDict:
    if is_bank(name):
        return gather_scores(Picks(shares))
    if name == EMBEDDINGS:
        return gather_embeddings(Picks(shares))
    picks = Picks([(layer.arrays, places, rows) for layer, places, rows in shares])
    is_lazy = name not in TEXT_LAYERS.values()  # Text is read again, for its word index.
    return {"rows": picks.rows} | gather_strings(picks, "messages", is_lazy=is_lazy)
