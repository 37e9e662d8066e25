"""Describes the index and its sources."""

import os
from collections.abc import Mapping

from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import BankStatus, GetStatusResponse, GroupStatus, SourceStatus
from shotsift.v1.records_pb2 import Source


def shown_path(source: Source) -> str:
    """The place where the file is, or else where it was last seen."""
    places = [place for place in source.locations if not place.replaced_by] or source.locations
    paths = [place.path for place in places] or [b""]
    # Only a choice is worth a look at a disk that may be asleep.
    path = next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]
    return path.decode(errors="backslashreplace")


def describe(snapshot: Snapshot, lags: Mapping[str, int] | None) -> GetStatusResponse:
    sources = [
        SourceStatus(
            source_id=source.source_id,
            source=shown_path(source),
            channel=source.channel,
            shots=snapshot.shots_by_source[source.source_id],
            complete=snapshot.is_complete(source),
            online=any(
                map(os.path.exists, (p.path for p in source.locations if not p.replaced_by))
            ),
        )
        for source in snapshot.sources.values()
    ]
    return GetStatusResponse(
        format=FORMAT_VERSION,
        model=snapshot.model,
        shots=snapshot.shots_by_source.total(),
        segments=len(snapshot.sealed.segments),
        sources=sorted(sources, key=lambda source: (source.source, source.source_id)),
        banks=[
            BankStatus(
                name=bank.name,
                version=bank.version,
                concepts=len(bank.concepts),
                shots=snapshot.ranges[key].shots if key in snapshot.ranges else 0,
            )
            for key, bank in sorted(snapshot.banks.items())
        ],
        lag=None if lags is None else sum(lags.values()),
        groups=[GroupStatus(name=name, lag=lag) for name, lag in sorted((lags or {}).items())],
    )
