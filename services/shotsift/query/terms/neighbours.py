"""Walks from a shot to those around it, in other segments and a live channel's next source too."""

from collections.abc import Iterator

import numpy as np

from shotsift.index.keys import hash_of
from shotsift.index.snapshot import Place, Snapshot

JOIN_MICROS = 10**6

# A shot, the seconds that bring its times onto another's clock, and its start and end on that.
Neighbour = tuple[Place, float, float, float]


def walk(snapshot: Snapshot, place: Place, step: int) -> Iterator[Neighbour]:
    """Yields the shots before this one for a `step` of -1, or those after it, up to any gap."""
    (segment, row), shift = place, 0.0
    _, source_id, number, _, _ = segment.table.facts(row)
    while True:
        row, number = row + step, number + step
        is_own = row in segment.table.rows_by_source[source_id]
        if not is_own or (facts := segment.table.facts(row))[2] != number:
            if not (found := _beyond(snapshot, source_id, number, step)):
                return
            (segment, row), shift = found[0], shift + found[1]
            _, source_id, number, _, _ = facts = segment.table.facts(row)
        yield (segment, row), shift, facts[3] + shift, facts[4] + shift


def within(snapshot: Snapshot, place: Place, step: int, seconds: float) -> Iterator[Neighbour]:
    """Yields those on one side that have any part within so many seconds of the shot."""
    _, _, _, start, end = place[0].table.facts(place[1])
    for found in walk(snapshot, place, step):
        if max(found[2] - end, start - found[3]) >= seconds:
            return
        yield found


def is_surrounded(snapshot: Snapshot, place: Place, seconds: float) -> bool:
    """Says whether every shot that will ever lie within so many seconds of this one is stored."""
    _, _, _, start, end = place[0].table.facts(place[1])
    for step in (-1, 1):
        shots = [(place, 0, start, end), *within(snapshot, place, step, seconds)]
        (segment, row), _, first, last = shots[-1]
        _, source_id, number, _, _ = segment.table.facts(row)
        source = snapshot.sources[source_id]
        # A feed may go on in a further source.
        is_end = number == 1 if step < 0 else number == source.total_shots and not source.address
        is_far = max(last - end, start - first) >= seconds
        if not (is_end or is_far or any(walk(snapshot, (segment, row), step))):
            return False
    return True


def adjoining(snapshot: Snapshot, source_id: str, step: int) -> tuple[str, float] | None:
    """Gives the source that meets this one, and its clock's offset. A feed starts one each hour."""
    if (key := (adjoining, source_id, step)) not in snapshot.derived:
        snapshot.derived[key] = _adjoining(snapshot, source_id, step)
    found: tuple[str, float] | None = snapshot.derived[key]
    return found


def _adjoining(snapshot: Snapshot, source_id: str, step: int) -> tuple[str, float] | None:
    source = snapshot.sources[source_id]
    if not source.address:
        return None
    start, sources = source.aired_at.ToMicroseconds(), snapshot.sources
    # One that meets it starts no further away than the longer of the two lasts.
    reach = round(sources.channels[source.channel].longest_seconds * 1e6) + JOIN_MICROS
    others = sources.on_channel(source.channel, start - reach, start + reach, live=True)
    own = np.flatnonzero(others.facts["hash"] == hash_of(source_id.encode()))
    if not len(own) or not 0 <= (at := own.item() + step) < len(others):
        return None
    earlier, later = others.facts[[own.item(), at][::step]]
    apart = int(later["start"] - earlier["start"])
    if abs(apart - earlier["seconds"] * 1e6) >= JOIN_MICROS:
        return None
    return others.source_id(at), step * apart / 1e6


def _beyond(
    snapshot: Snapshot, source_id: str, number: int, step: int
) -> tuple[Place, float] | None:
    if found := snapshot.locate((source_id, number)):
        return found, 0
    is_end = number - step == _end_number(snapshot, source_id, step)
    if not (is_end and (other := adjoining(snapshot, source_id, step))):
        return None
    found = snapshot.locate((other[0], _end_number(snapshot, other[0], -step)))
    return found and (found, other[1])


def _end_number(snapshot: Snapshot, source_id: str, step: int) -> int:
    return snapshot.shots_by_source[source_id] if step > 0 else 1
