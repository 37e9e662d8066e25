"""Describes the index and its sources."""

import os
import time
from collections.abc import Container, Mapping
from functools import partial

from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.api.channels import describe_channels
from shotsift.concepts.methods import kind_of
from shotsift.core.deadline import check_time
from shotsift.core.records import KIND_NAMES, shown_place
from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import BankStatus, GetStatusResponse, GroupStatus
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ChannelState

# The fields of a SourceStatus, with its place first.
_Row = tuple[str, str, str, int, bool, bool]


def describe(
    snapshot: Snapshot,
    lags: Mapping[str, int] | None,
    states: Mapping[str, ChannelState],
    *,
    brief: bool = False,
) -> GetStatusResponse:
    channels = snapshot.sources.channels.values()
    status = GetStatusResponse(
        format=int(snapshot.meta.get("format", FORMAT_VERSION)),
        segments_to_migrate=len(snapshot.sealed.unmigrated),
        model=snapshot.model,
        shots=snapshot.shots,
        segments=len(snapshot.sealed.segments),
        files=sum(channel.sources - channel.live for channel in channels),
        partly_indexed_files=snapshot.partly_indexed_files,
        now=Timestamp(seconds=int(now := time.time()), nanos=int(now % 1 * 1e9)),
        banks=[
            BankStatus(
                name=bank.name,
                version=bank.version,
                kind=kind_of(bank),
                concepts=len(bank.concepts),
                shots=snapshot.ranges[key].shots if key in snapshot.ranges else 0,
            )
            for key, bank in sorted(snapshot.banks.items())
        ],
        shots_by_channel=snapshot.shots_by_channel,
        shots_by_text={
            KIND_NAMES[k]: snapshot.shots_by_text[layer] for k, layer in TEXT_LAYERS.items()
        },
        damaged_files=len(snapshot.damaged),
        shots_set_aside=snapshot.sealed.shots_set_aside,
        channels=describe_channels(snapshot, states),
        lag=None if lags is None else sum(lags.values()),
        groups=[GroupStatus(name=name, lag=lag) for name, lag in sorted((lags or {}).items())],
    )
    for place, source_id, channel, shots, complete, online in () if brief else _files(snapshot):
        status.sources.add(
            source=place,
            source_id=source_id,
            channel=channel,
            shots=shots,
            complete=complete,
            online=online,
        )
    return status


def _files(snapshot: Snapshot) -> list[_Row]:
    """Gives plain rows by path, as messages that stand alone take far more memory."""
    rows, sources = list[_Row](), snapshot.sources
    for name in {n.casefold() for n, own in sources.channels.items() if own.sources > own.live}:
        for some in sources.on_channel(name), sources.undated(name):
            files = some.taken(~some.facts["live"])
            shots = snapshot.shots_in(files).tolist()
            rows += map(partial(_row, snapshot.salvaged), files, shots)
    return sorted(rows)


def _row(salvaged: Container[str], source: Source, shots: int) -> _Row:
    check_time()
    own, places = source.source_id, source.locations
    if len(places) == 1:  # Nearly always, and this takes half the time.
        path = (only := places[0]).path
        shown = path.decode(errors="backslashreplace")
        is_online = not only.replaced_by and os.path.exists(path)  # noqa: PTH110 (bytes)
    else:
        shown = shown_place(source)
        is_online = any(map(os.path.exists, (at.path for at in places if not at.replaced_by)))
    is_whole = source.HasField("total_shots") and shots >= source.total_shots
    return shown, own, source.channel, shots, is_whole and own not in salvaged, is_online
