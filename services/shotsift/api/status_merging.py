"""Makes one status of those of several shards."""

from collections.abc import Sequence
from operator import attrgetter

from shotsift.v1.query_pb2 import BankStatus, ChannelStatus, GetStatusResponse

_COUNTS = (
    "shots",
    "segments",
    "segments_to_migrate",
    "damaged_files",
    "shots_set_aside",
    "files",
    "partly_indexed_files",
)


def merged_status(parts: Sequence[GetStatusResponse]) -> GetStatusResponse:
    """Adds the other parts to the first, which gives what shards share, such as the lag."""
    status = GetStatusResponse()
    status.CopyFrom(parts[0])
    for part in parts[1:]:
        for name in _COUNTS:
            setattr(status, name, getattr(status, name) + getattr(part, name))
        for name, shots in part.shots_by_channel.items():
            status.shots_by_channel[name] += shots
        for name, shots in part.shots_by_text.items():
            status.shots_by_text[name] += shots
        status.sources.extend(part.sources)
    if len(parts) > 1:  # Each is in this order.
        status.sources.sort(key=attrgetter("source", "source_id"))
    del status.banks[:], status.channels[:]
    status.banks.extend(_banks(parts))
    status.channels.extend(_channels(parts))
    return status


def _banks(parts: Sequence[GetStatusResponse]) -> list[BankStatus]:
    banks: dict[str, BankStatus] = {}
    for bank in (bank for part in parts for bank in part.banks):
        known = banks.setdefault(f"{bank.name}@{bank.version}", BankStatus())
        shots = known.shots + bank.shots
        known.CopyFrom(bank)
        known.shots = shots
    return [banks[key] for key in sorted(banks)]


def _channels(parts: Sequence[GetStatusResponse]) -> list[ChannelStatus]:
    """Every shard lists a channel that is being read, but only one has its video."""
    every = (channel for part in parts for channel in part.channels)
    fullest_last = sorted(every, key=lambda c: (c.name, c.HasField("aired_from"), c.shots))
    return [*{channel.name: channel for channel in fullest_last}.values()]
