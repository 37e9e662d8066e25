"""Walks from a shot to those around it, in other segments and a live channel's next source too."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

from shotsift.index.snapshot import Place, Snapshot
from shotsift.v1.records_pb2 import Source

_JOIN_MICROS = 10**6
_AIRED = attrgetter("aired_at.seconds", "aired_at.nanos")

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
    source = snapshot.sources[source_id]
    if not source.address:
        return None
    others = snapshot.live_sources[source.channel]
    at = bisect_left(others, _AIRED(source), key=_AIRED) + step
    if not 0 <= at < len(others):
        return None
    earlier, later = (source, others[at])[::step]
    apart = _aired_micros(later) - _aired_micros(earlier)
    if abs(apart - earlier.duration_seconds * 1e6) >= _JOIN_MICROS:
        return None
    return others[at].source_id, step * apart / 1e6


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


def _aired_micros(source: Source) -> int:
    seconds, nanos = _AIRED(source)  # ToMicroseconds takes several times as long.
    return int(seconds * 10**6 + nanos // 1000)
