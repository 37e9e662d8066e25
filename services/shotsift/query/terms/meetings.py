"""Finds the sources whose shots may lie near those of a segment, and their segments."""

from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.layers import spans
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import channel_name
from shotsift.query.terms.neighbours import JOIN_MICROS


class Meetings(NamedTuple):
    """Pairs each source of a table with itself, and with the live sources that meet it."""

    # In the table's `rows_by_source`.
    positions: Rows
    # The other source's hash, and the seconds that bring its times onto this one's clock.
    hashes: Rows
    shifts: Doubles
    # Those that have any of the others.
    segments: list[Segment]


def meetings_of(snapshot: Snapshot, segment: Segment) -> Meetings:
    if (key := (Meetings, segment)) not in snapshot.derived:
        columns = snapshot.sources.columns_of(segment.table)
        own = columns["hash"]
        parts = [(np.arange(len(own)), own, np.zeros(len(own)))]
        for code in np.unique(columns["channel"][columns["live"]]).tolist():
            ours, theirs, shifts = _joins(snapshot, channel_name(code))
            positions = np.flatnonzero(columns["channel"] == code)
            among, found = equal_pairs(own[positions], ours)
            parts.append((positions[among], theirs[found], shifts[found]))
        positions, hashes, shifts = map(np.concatenate, zip(*parts, strict=True))
        snapshot.derived[key] = Meetings(positions, hashes, shifts, _holding(snapshot, hashes))
    meetings: Meetings = snapshot.derived[key]
    return meetings


def equal_pairs(wanted: Rows, rising: Rows) -> tuple[Rows, Rows]:
    """Gives the positions in both of every pair of equal values."""
    firsts, lasts = rising.searchsorted(wanted), rising.searchsorted(wanted, "right")
    return np.arange(len(wanted)).repeat(lasts - firsts), spans(firsts, lasts)


def _joins(snapshot: Snapshot, channel: str) -> tuple[Rows, Rows, Doubles]:
    """Gives what `adjoining` does, on both sides of all live sources. The first hashes rise."""
    if (key := (_joins, channel)) not in snapshot.derived:
        facts = snapshot.live_sources[channel].facts
        hashes, apart = facts["hash"], np.diff(facts["start"])
        at = np.flatnonzero(abs(apart - facts["seconds"][:-1] * 1e6) < JOIN_MICROS)
        ours, theirs = np.append(hashes[at], hashes[at + 1]), np.append(hashes[at + 1], hashes[at])
        order = ours.argsort()
        shifts = np.append(apart[at], -apart[at]) / 1e6
        snapshot.derived[key] = ours[order], theirs[order], shifts[order]
    joins: tuple[Rows, Rows, Doubles] = snapshot.derived[key]
    return joins


def _holding(snapshot: Snapshot, hashes: Rows) -> list[Segment]:
    return [each for each, _ in snapshot.runs_of(hashes) if len(each.table.join(hashes)[0])]
