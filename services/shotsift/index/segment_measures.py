"""What a manifest tells of its segment, with no file opened. `SegmentSet.measured` takes these."""

from functools import cache

from shotsift.index.records import TEXT_LAYERS
from shotsift.v1.storage_pb2 import SegmentManifest


def removed_since(manifest: SegmentManifest) -> float:
    """Gives the time of its first mark in seconds since 1970, or 0."""
    if manifest.HasField("source_list"):
        return manifest.source_list.removed_seconds
    return min(filter(None, (rows.removed_seconds for rows in manifest.sources)), default=0)


def row_count(manifest: SegmentManifest) -> int:
    return manifest.source_list.shots or sum(rows.shots for rows in manifest.sources)


def shots_kept(manifest: SegmentManifest) -> int:
    """Counts the shots that are not marked as removed."""
    if (listed := manifest.source_list).shots:
        return listed.shots - listed.removed_shots
    return sum(rows.shots for rows in manifest.sources if not rows.removed_seconds)


def newest_micros(manifest: SegmentManifest) -> int:
    return manifest.newest_micros


def merge_count(manifest: SegmentManifest) -> int:
    return manifest.merges


def is_format_2(manifest: SegmentManifest) -> bool:
    return not manifest.format


def layer_names(manifest: SegmentManifest) -> frozenset[str]:
    return _shared(frozenset([entry.layer for entry in manifest.layers]))


def text_counts(manifest: SegmentManifest) -> tuple[int, ...]:
    """Counts the rows that have each of TEXT_LAYERS. It gives nothing if none has any."""
    counts = dict.fromkeys(TEXT_LAYERS.values(), 0)
    for entry in manifest.layers if manifest.format else ():
        if (name := entry.layer) in counts:
            counts[name] += entry.total or sum(entry.shots)
    return tuple(counts.values()) if any(counts.values()) else ()


@cache
def _shared(names: frozenset[str]) -> frozenset[str]:
    """Most segments have the same layers, so one copy of their names does for all."""
    return names
