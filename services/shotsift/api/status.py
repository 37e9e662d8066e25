"""Describes the index and its sources."""

import os
from collections import Counter
from collections.abc import Mapping

from shotsift.api.channels import describe_channels
from shotsift.concepts.methods import kind_of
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
    sources = [
        SourceStatus(
            source_id=source.source_id,
            source=shown_place(source),
            channel=source.channel,
            shots=snapshot.shots_by_source[source.source_id],
            complete=snapshot.is_complete(source) and source.source_id not in snapshot.salvaged,
            online=any(
                map(os.path.exists, (p.path for p in source.locations if not p.replaced_by))
            ),
        )
        for source in snapshot.sources.values()
        if not (source.address or brief)
    ]
    shots_by_channel = Counter[str]()
    for source_id, shots in snapshot.shots_by_source.items():
        shots_by_channel[snapshot.sources[source_id].channel] += shots
    return GetStatusResponse(
        format=int(snapshot.meta.get("format", FORMAT_VERSION)),
        segments_to_migrate=len(snapshot.sealed.unmigrated),
        model=snapshot.model,
        shots=snapshot.shots,
        segments=len(snapshot.sealed.segments),
        sources=sorted(sources, key=lambda source: (source.source, source.source_id)),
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
