"""Masks choose some of a segment's shots. None stands for all of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from shotsift.core.arrays import Bools, Rows
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment

Mask = Bools | None
# A segment that is absent has no chosen shot.
Masks = Mapping[Segment, Mask]


def in_all(masks: Iterable[Mask]) -> Mask:
    known = [mask for mask in masks if mask is not None]
    return reduce(np.logical_and, known) if known else None


def in_any(masks: Iterable[Mask]) -> Mask:
    every = list(masks)
    known = [mask for mask in every if mask is not None]
    return reduce(np.logical_or, known) if len(known) == len(every) else None


def as_rows(mask: Mask) -> Places:
    return EVERY if mask is None else mask.nonzero()[0]


def count_chosen(masks: Masks) -> int:
    return sum(s.table.size if m is None else int(np.count_nonzero(m)) for s, m in masks.items())


def numbers_by_source(segment: Segment, mask: Mask) -> Iterator[tuple[str, Rows]]:
    """Yields the id of each source that has a chosen shot, with the numbers of those shots."""
    table, rows = segment.table, segment.listed(as_rows(mask))
    firsts = np.flatnonzero(np.diff(table.sources_at(rows), prepend=-1))
    numbers = np.split(table.numbers[rows], firsts[1:])
    yield from zip(table.source_ids(rows[firsts]), numbers, strict=False)


def masks_of(addresses: Iterable[tuple[Segment, int]]) -> dict[Segment, Bools]:
    masks: dict[Segment, Bools] = {}
    for segment, row in addresses:
        if segment not in masks:
            masks[segment] = np.zeros(segment.table.size, np.bool_)
        masks[segment][row] = True
    return masks


def united(lists: Sequence[Mapping[Segment, Rows]]) -> dict[Segment, Rows]:
    segments = dict.fromkeys(segment for some in lists for segment in some)
    return {s: _distinct(np.concatenate([x[s] for x in lists if s in x])) for s in segments}


def _distinct(rows: Rows) -> Rows:
    """Sorts the rows and drops repeats. np.unique takes several times as long."""
    rows.sort()
    return np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])
