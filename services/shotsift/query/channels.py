"""Describes each live channel: what was indexed, and the gaps in between."""

import itertools
import time
from collections.abc import Mapping, Sequence

from shotsift.core.records import aired_until_micros
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import ChannelStatus, Gap
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ChannelState

# Less is the rounding of dates and durations.
_LEAST_GAP_SECONDS = 0.1
_GAPS_SHOWN = 100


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
    status = ChannelStatus(
        name=name,
        address=state.address or (sources[-1].address if sources else ""),
        state=state.state if state.held_until > time.time() else "not being read",
        shots=sum(snapshot.shots_by_source[source.source_id] for source in sources),
        seconds=sum(source.duration_seconds for source in sources),
        shed_shots=state.shed_shots,
    )
    gaps = []
    for earlier, later in itertools.pairwise(sources):
        seconds = (later.aired_at.ToMicroseconds() - aired_until_micros(earlier)) / 1e6
        if seconds >= _LEAST_GAP_SECONDS:
            gaps.append(Gap(seconds=seconds, reason=later.gap_reason))
            gaps[-1].start.FromMicroseconds(aired_until_micros(earlier))
    status.gap_seconds = sum(gap.seconds for gap in gaps)
    status.gaps.extend(gaps[-_GAPS_SHOWN:])
    if sources:
        status.aired_from.CopyFrom(sources[0].aired_at)
        status.aired_until.FromMicroseconds(aired_until_micros(sources[-1]))
    return status
