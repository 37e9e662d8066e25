"""Describes each live channel: what was indexed, and the gaps in between."""

import time
from collections.abc import Mapping

from shotsift.api.history import History, gap_of
from shotsift.core.records import aired_until_micros
from shotsift.index.snapshot import Snapshot
from shotsift.query.browse.channels import Channel, channels_of
from shotsift.query.browse.totals import total_of
from shotsift.v1.query_pb2 import ChannelStatus
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ChannelState

_STUCK_SECONDS = 300
_WORKING = ("on air", "watching")


def describe_channels(
    snapshot: Snapshot, states: Mapping[str, ChannelState]
) -> list[ChannelStatus]:
    held = {name for name, state in states.items() if state.held_until > time.time()}
    live = {name for name, summary in snapshot.sources.channels.items() if summary.live}
    spellings, statuses = channels_of(snapshot), []
    for name in sorted(live | held):
        statuses.append(status := _with_state(name, states.get(name, ChannelState())))
        if name in live:
            _add_video(status, Channel(snapshot, spellings.get(name.casefold(), [name])))
    return statuses


def _with_state(name: str, state: ChannelState) -> ChannelStatus:
    status = ChannelStatus(
        name=name,
        address=state.address,
        state=state.state if state.held_until > time.time() else "not being read",
        shed_shots=state.shed_shots,
    )
    # One that was removed on purpose has no state.
    status.down = bool(state.ByteSize()) and status.state not in _WORKING
    return status


def _add_video(status: ChannelStatus, channel: Channel) -> None:
    snapshot, history = channel.snapshot, total_of(channel, History(status.name))
    status.shots = snapshot.live_shots_by_channel[status.name]
    if history.read_last:
        latest = snapshot.sources[history.read_last.source_id]
        status.MergeFrom(history.gaps)
        status.address = status.address or latest.address
        status.seconds = history.air.micros / 1e6
        status.aired_from.FromMicroseconds(history.air.start)
        status.aired_until.FromMicroseconds(history.air.end)
        _add_outage(status, latest)


def _add_outage(status: ChannelStatus, latest: Source) -> None:
    """Goes by the source that was read last, as a fast clock may have dated others ahead."""
    heard = latest.seen_micros / 1e6
    is_stuck = status.state == "on air" and 0 < heard < time.time() - _STUCK_SECONDS
    status.down |= is_stuck
    if status.down:
        reason = "it is on air, but its shots do not reach the index" if is_stuck else status.state
        ended = aired_until_micros(latest)
        status.down_since.FromMicroseconds(ended)
        status.ongoing_gap.CopyFrom(gap_of(ended, max(time.time() - ended / 1e6, 0), reason))
        status.ongoing_gap.ongoing = True
