"""Finds what was written to the index after some time: new shots, and text for earlier ones."""

from collections import defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, Snapshot

_SHOTS_A_ROUND = 1024
_KINDS = {layer: kind for kind, layer in TEXT_LAYERS.items()}

# The kinds of text that came for each shot.
LateText = Mapping[Place, Set[int]]


class News(NamedTuple):
    # Those whose pictures came after their text are new again.
    shots: list[Place]
    late: LateText
    # The time of the last write that it has.
    until_micros: int


def news_after(snapshot: Snapshot, micros: int) -> News:
    """Gives about a round's worth. It never splits what came at one time."""
    shots, until = _stored_after(snapshot, micros)
    if snapshot.text_micros <= micros:
        return News(shots, {}, until)
    if not snapshot.stored_after(until):
        until = max(until, snapshot.text_micros)
    arrivals = sorted(
        (arrival.micros, source_id, arrival.layer, arrival.first, arrival.last)
        for source_id, some in snapshot.text_arrivals.since(micros)
        for arrival in some.arrivals
        if arrival.micros > micros
    )
    late: dict[Place, set[int]] = defaultdict(set)
    pictured: dict[Place, None] = {}
    for arrived, source_id, layer, first, last in arrivals:
        if arrived > until:
            break
        for segment in snapshot.segments_of(source_id):
            rows = segment.table.rows_by_source[source_id]
            own = segment.table.numbers[rows.start : rows.stop]
            for row in rows[slice(*own.searchsorted([first, last + 1]))]:
                if layer in _KINDS:
                    late[segment, row].add(_KINDS[layer])
                else:
                    pictured[segment, row] = None
        if len(late) + len(pictured) >= _SHOTS_A_ROUND:
            until = arrived
    shots = [(s, row) for s, row in shots if s.table.stored_micros[row] <= until]
    return News([*shots, *pictured], late, until)


def _stored_after(snapshot: Snapshot, micros: int) -> tuple[list[Place], int]:
    """Returns the next shots that were stored, and the last one's time."""
    segments = sorted(
        snapshot.stored_after(micros), key=lambda segment: segment.table.newest_micros
    )
    if not segments:
        return [], micros
    first = np.sort((stored := segments[0].table.stored_micros)[stored > micros])
    until = int(first[:_SHOTS_A_ROUND][-1])
    found = [
        (int(stored[row]), number, row)
        for number, stored in enumerate(segment.table.stored_micros for segment in segments)
        for row in np.flatnonzero((stored > micros) & (stored <= until)).tolist()
        if (kept := segments[number].table.kept) is None or kept[row]
    ]
    return [(segments[number], row) for _, number, row in sorted(found)], until
