"""Describes each live channel: what was indexed, and the gaps in between."""

import itertools
import time
from collections.abc import Mapping, Sequence
from operator import attrgetter

from shotsift.core.records import aired_until_micros
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import ChannelStatus, Gap
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ChannelState

# Less is the rounding of dates and durations.
_LEAST_GAP_SECONDS = 0.1
_LEAST_MOVE_SECONDS = 1
_GAPS_SHOWN = 100
_STUCK_SECONDS = 300
_WORKING = ("on air", "watching")
_OTHER_DATES = "it was not read under these dates"


def describe_channels(
    snapshot: Snapshot, states: Mapping[str, ChannelState]
) -> list[ChannelStatus]:
    held = {name for name, state in states.items() if state.held_until > time.time()}
    return [
        _describe(
            name, snapshot.live_sources.get(name, ()), states.get(name, ChannelState()), snapshot
        )
        for name in sorted(snapshot.live_sources.keys() | held)
    ]


def _describe(
    name: str, sources: Sequence[Source], state: ChannelState, snapshot: Snapshot
) -> ChannelStatus:
    """`sources` are in order of air time. A second that several of them have counts once."""
    status = ChannelStatus(
        name=name,
        address=state.address,
        state=state.state if state.held_until > time.time() else "not being read",
        shed_shots=state.shed_shots,
    )
    # One that was removed on purpose has no state.
    status.down = bool(state.ByteSize()) and status.state not in _WORKING
    if not sources:
        return status
    # Pages ask often, and a feed changes only its last source.
    known: dict[str, _History] = snapshot.sealed.derived.setdefault(_History, {})
    if not ((history := known.get(name)) and history.holds_for(sources)):
        history = known[name] = _History(sources)
    last, latest = sources[-1], sources[history.read_last]
    status.address = state.address or latest.address
    status.shots = sum(map(snapshot.shots_by_source.__getitem__, history.source_ids))
    status.seconds = history.seconds + _new_seconds(history.furthest, last)
    status.gap_seconds = history.gap_seconds
    status.gaps.extend(history.gaps)
    status.aired_from.CopyFrom(sources[0].aired_at)
    status.aired_until.FromMicroseconds(
        max(map(aired_until_micros, (history.furthest or last, last)))
    )
    _add_outage(status, latest)
    return status


class _History:
    """What stays true of a channel while the source that is being read grows."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self.source_ids = [source.source_id for source in sources]
        as_read = sorted(sources, key=_reading_order)
        self.read_last = self.source_ids.index(as_read[-1].source_id)
        # These two leave the last source out.
        self.seconds = 0.0
        self.furthest: Source | None = None
        # Each with the source whose reading brought it to light, so that the newest come last.
        gaps: list[tuple[Source, Gap]] = []
        for source, following in itertools.pairwise(sources):
            self.seconds += _new_seconds(self.furthest, source)
            self.furthest = furthest = max(self.furthest or source, source, key=aired_until_micros)
            if (seconds := _seconds_between(furthest, following)) >= _LEAST_GAP_SECONDS:
                is_in_order = _reading_order(furthest) < _reading_order(following)
                reason = following.gap_reason if is_in_order else _OTHER_DATES
                gap = _gap(aired_until_micros(furthest), seconds, reason)
                gaps.append((max(furthest, following, key=_reading_order), gap))
        for earlier, later in itertools.pairwise(as_read):
            if (seconds := -_seconds_between(earlier, later)) >= _LEAST_MOVE_SECONDS:
                reason = f"its clock moved back by {seconds:,.0f} s"
                gaps.append((later, _gap(later.aired_at.ToMicroseconds(), 0, reason)))
        gaps.sort(key=lambda found: _reading_order(found[0]))
        self.gap_seconds = sum(gap.seconds for _, gap in gaps)
        self.gaps = [gap for _, gap in gaps[-_GAPS_SHOWN:]]

    def holds_for(self, sources: Sequence[Source]) -> bool:
        start_of = attrgetter("source_id", "aired_at", "gap_reason")
        if self.read_last < len(self._sources) - 1:
            return sources == self._sources
        is_same_last = start_of(sources[-1]) == start_of(self._sources[-1])
        return is_same_last and sources[:-1] == self._sources[:-1]


def _new_seconds(furthest: Source | None, source: Source) -> float:
    overlap = min(_seconds_between(furthest, source), 0) if furthest else 0
    return max(source.duration_seconds + overlap, 0)


def _add_outage(status: ChannelStatus, latest: Source) -> None:
    """Goes by the source that was read last, as a fast clock may have dated others ahead."""
    heard = latest.seen_micros / 1e6
    is_stuck = status.state == "on air" and 0 < heard < time.time() - _STUCK_SECONDS
    status.down |= is_stuck
    if status.down:
        reason = "it is on air, but its shots do not reach the index" if is_stuck else status.state
        ended = aired_until_micros(latest)
        status.down_since.FromMicroseconds(ended)
        status.ongoing_gap.CopyFrom(_gap(ended, max(time.time() - ended / 1e6, 0), reason))
        status.ongoing_gap.ongoing = True


def _reading_order(source: Source) -> tuple[int, str]:
    """A live source's id ends in a number that rises with each source of its channel."""
    return len(source.source_id), source.source_id


def _seconds_between(earlier: Source, later: Source) -> float:
    return (later.aired_at.ToMicroseconds() - aired_until_micros(earlier)) / 1e6


def _gap(start_micros: int, seconds: float, reason: str) -> Gap:
    gap = Gap(seconds=seconds, reason=reason)
    gap.start.FromMicroseconds(start_micros)
    return gap
