"""Describes the index and its sources."""

import os
import time
from collections import Counter
from collections.abc import Mapping

from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.api.channels import describe_channels
from shotsift.concepts.methods import kind_of
from shotsift.core.records import KIND_NAMES, shown_place
from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Snapshot
from shotsift.query.browse.directory import directory_of
from shotsift.query.browse.listing import is_whole
from shotsift.v1.query_pb2 import BankStatus, GetStatusResponse, GroupStatus, SourceStatus
from shotsift.v1.storage_pb2 import ChannelState


def describe(
    snapshot: Snapshot,
    lags: Mapping[str, int] | None,
    states: Mapping[str, ChannelState],
    *,
    brief: bool = False,
) -> GetStatusResponse:
    shots_by_channel, files, partly_indexed = _counts(snapshot)
    sources = [
        SourceStatus(
            source_id=source.source_id,
            source=shown_place(source),
            channel=source.channel,
            shots=snapshot.shots_by_source[source.source_id],
            complete=is_whole(source, snapshot),
            online=any(
                map(os.path.exists, (p.path for p in source.locations if not p.replaced_by))
            ),
        )
        for source in (() if brief else snapshot.sources.values())
        if not source.address
    ]
    return GetStatusResponse(
        format=int(snapshot.meta.get("format", FORMAT_VERSION)),
        segments_to_migrate=len(snapshot.sealed.unmigrated),
        model=snapshot.model,
        shots=snapshot.shots,
        segments=len(snapshot.sealed.segments),
        sources=sorted(sources, key=lambda source: (source.source, source.source_id)),
        files=files,
        partly_indexed_files=partly_indexed,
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
        shots_by_channel=shots_by_channel,
        shots_by_text=_shots_by_text(snapshot),
        damaged_files=len(snapshot.damaged),
        shots_set_aside=snapshot.sealed.shots_set_aside,
        channels=describe_channels(snapshot, states),
        lag=None if lags is None else sum(lags.values()),
        groups=[GroupStatus(name=name, lag=lag) for name, lag in sorted((lags or {}).items())],
    )


def _counts(snapshot: Snapshot) -> tuple[Counter[str], int, int]:
    """Counts each channel's shots, the files, and those that are partly indexed.

    Pages ask often, so what was sealed is counted again only when a file or a segment changes.
    """
    sealed, sources, files = snapshot.sealed, snapshot.sources, directory_of(snapshot).files
    known = sealed.derived.get(_counts)
    if known is None or known[0] is not files:
        by_channel = Counter[str]()
        for source_id, shots in sealed.shots_by_source.items():
            by_channel[sources[source_id].channel] += shots
        own = [source for source in sources.values() if not source.address]
        unsealed = {
            s.source_id
            for s in own
            if not s.HasField("total_shots") or sealed.shots_by_source[s.source_id] < s.total_shots
        }
        known = sealed.derived[_counts] = files, by_channel, len(own), unsealed
    _, by_channel, count, unsealed = known
    tail = Counter(sources[record.shot.source_id].channel for record in snapshot.sorted_tail[0])
    doubted = (sources[key] for key in unsealed | snapshot.salvaged.keys() if key in sources)
    return by_channel + tail, count, sum(not (s.address or is_whole(s, snapshot)) for s in doubted)


def _shots_by_text(snapshot: Snapshot) -> dict[str, int]:
    """Counts from the manifests and the tail, so it opens no file."""
    sealed = snapshot.sealed
    if (counts := sealed.derived.get(_shots_by_text)) is None:
        counts = Counter[str]()
        for (layer, _), shots in sealed.text_counts.items():
            counts[layer] += shots
        sealed.derived[_shots_by_text] = counts
    return {
        KIND_NAMES[kind]: counts[layer] + sum(layer in r.layers for r in snapshot.tail.values())
        for kind, layer in TEXT_LAYERS.items()
    }
