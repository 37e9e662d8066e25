"""Describes the index and its sources."""

import os
import time
from collections.abc import Mapping

from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.api.channels import describe_channels
from shotsift.concepts.methods import kind_of
from shotsift.core.deadline import check_time
from shotsift.core.records import KIND_NAMES, shown_place
from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import BankStatus, GetStatusResponse, GroupStatus, SourceStatus
from shotsift.v1.storage_pb2 import ChannelState


def describe(
    snapshot: Snapshot,
    lags: Mapping[str, int] | None,
    states: Mapping[str, ChannelState],
    *,
    brief: bool = False,
) -> GetStatusResponse:
    channels = snapshot.sources.channels.values()
    return GetStatusResponse(
        format=int(snapshot.meta.get("format", FORMAT_VERSION)),
        segments_to_migrate=len(snapshot.sealed.unmigrated),
        model=snapshot.model,
        shots=snapshot.shots,
        segments=len(snapshot.sealed.segments),
        sources=() if brief else _files(snapshot),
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


def _files(snapshot: Snapshot) -> list[SourceStatus]:
    files, sources = [], snapshot.sources
    for name in {
        name.casefold() for name, own in sources.channels.items() if own.sources > own.live
    }:
        for some in sources.on_channel(name), sources.undated(name):
            own = some.taken(~some.facts["live"])
            for source, shots in zip(own, snapshot.shots_in(own).tolist(), strict=True):
                check_time()
                is_complete = source.HasField("total_shots") and shots >= source.total_shots
                paths = (place.path for place in source.locations if not place.replaced_by)
                status = SourceStatus(
                    source_id=source.source_id,
                    source=shown_place(source),
                    channel=source.channel,
                    shots=shots,
                    complete=is_complete and source.source_id not in snapshot.salvaged,
                    online=any(map(os.path.exists, paths)),
                )
                files.append(status)
    return sorted(files, key=lambda file: (file.source, file.source_id))
