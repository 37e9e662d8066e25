"""Finds the shots that come after a place in a timeline, or before it."""

import base64
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from shotsift.core.arrays import Rows
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place
from shotsift.index.source_facts import FAR
from shotsift.query.browse.recordings import Stretch
from shotsift.query.browse.scope import Scope
from shotsift.v1.query_pb2 import TimelineCursor
from shotsift.v1.records_pb2 import Source

# A time that was rounded to milliseconds must not fall into the shot before.
ROUNDING_MICROS = 1000


class Key(NamedTuple):
    """Puts shots in order. It does not change as the index does, so it serves as a cursor."""

    lane: bytes
    micros: int
    source_id: str = ""
    number: int = 0


FIRST, LAST = Key(b"", -FAR), Key(b"\xff", FAR)


class Entry(NamedTuple):
    key: Key
    end_micros: int
    source: Source
    place: Place


class Run(NamedTuple):
    """A stretch's shots in one segment. A shot that began before the stretch starts with it."""

    segment: Segment
    rows: Rows
    starts: Rows
    ends: Rows


def runs_of(stretch: Stretch, scope: Scope) -> Iterator[Run]:
    check_time()
    source_id = stretch.source.source_id
    for segment in scope.snapshot.segments_of(source_id):
        table = segment.table
        rows = table.rows_by_source[source_id]
        starts, ends = (
            np.rint(seconds[rows.start : rows.stop] * 1e6).astype(np.int64) + stretch.origin
            for seconds in (table.starts, table.ends)
        )
        is_wanted = ends > max(stretch.start + ROUNDING_MICROS, scope.since)
        if scope.titles:
            is_wanted &= scope.titles.passes(stretch.source.channel, (starts + ends) / 2e6)
        starts = starts.clip(min=stretch.start)
        if len(found := np.flatnonzero(is_wanted & (starts < scope.until))):
            yield Run(segment, rows.start + found, starts[found], ends[found])


def shots_from(scope: Scope, key: Key, count: int, *, backward: bool = False) -> list[Entry]:
    """Gives up to `count` shots that come after `key`, or before it, the nearest first."""
    entries: list[Entry] = []
    for stretch in scope.stretches(key.lane, key.micros, backward=backward):
        if len(entries) == count:
            furthest = entries[-1].key[:2]
            if (
                furthest > (stretch.lane, stretch.end)
                if backward
                else (furthest < (stretch.lane, stretch.start))
            ):
                break
        for run in runs_of(stretch, scope):
            entries += _entries(stretch, run, key, count, backward)
        entries = sorted(entries, key=lambda entry: entry.key, reverse=backward)[:count]
    return entries


def _entries(stretch: Stretch, run: Run, key: Key, count: int, backward: bool) -> Iterator[Entry]:
    source, numbers = stretch.source, run.segment.table.numbers
    found = np.arange(len(run.rows))
    if stretch.lane == key.lane:
        found = found[run.starts <= key.micros if backward else run.starts >= key.micros]
    # One more, as the shot of the key itself may be among them.
    for at in (found[::-1] if backward else found)[: count + 1].tolist():
        row = int(run.rows[at])
        own = Key(stretch.lane, int(run.starts[at]), source.source_id, int(numbers[row]))
        if own < key if backward else own > key:
            yield Entry(own, int(run.ends[at]), source, (run.segment, row))


def write_cursor(key: Key, *, backward: bool = False) -> str:
    cursor = TimelineCursor(
        lane=key.lane,
        micros=key.micros,
        source_id=key.source_id,
        shot_number=key.number,
        backward=backward,
    )
    return base64.urlsafe_b64encode(cursor.SerializeToString()).decode()


def read_cursor(text: str) -> tuple[Key, bool]:
    """Gives its key, and whether it leads backward."""
    try:
        cursor = TimelineCursor.FromString(base64.urlsafe_b64decode(text))
        key = Key(cursor.lane, cursor.micros, cursor.source_id, cursor.shot_number)
        if abs(key.micros) <= FAR and write_cursor(key, backward=cursor.backward) == text != "":
            return key, cursor.backward
    except (ValueError, DecodeError):
        pass
    raise BadInputError("that is not a timeline's cursor")
