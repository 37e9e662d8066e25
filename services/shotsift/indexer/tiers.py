"""Chooses the segments to merge. A search pays for each one, and maps several files of it."""

import time
from collections.abc import Iterator, Mapping
from itertools import groupby

from shotsift.index.manifests import files_named
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment_measures import merge_count, row_count, shots_kept
from shotsift.index.snapshot import Snapshot
from shotsift.storage.file_store import FileStore

# Of newly sealed segments, this many become one.
FAN_IN = 16
_FIRST_TIER_SHOTS = 16_384
_TIER_FACTOR = 4
# About 3 GB. That much is rewritten to drop one source, held in reserve, and downloaded at once.
TOP_TIER_SHOTS = 65_536
# A higher tier waits until the index would fill this many, so that those costs stay a small share.
_LEAST_SEGMENTS = 16
# Each merge can move a score by half a step. A segment that has had this many joins no other.
MOST_MERGES = 4
# Removed shots stay this long, so that one rewrite serves many removals.
_KEEP_REMOVED_SECONDS = 86_400


def next_merge(
    snapshot: Snapshot,
    segment_shots: int,
    *,
    is_urgent: bool = False,
    files: FileStore | None = None,
) -> list[str]:
    """Chooses neighbours that fill a segment of some tier, or else very small ones.

    Failing that, it chooses one that is half removed, or was marked long ago or `is_urgent`.
    With `files`, a tier above the first waits for room there.
    """
    sealed = snapshot.sealed
    if (key := (_runs, segment_shots)) not in sealed.derived:
        sealed.derived[key] = [*_runs(sealed, segment_shots)]
    for run, is_large in sealed.derived[key]:
        names = files_named(sealed.manifests[name] for name in run)
        if not is_large or files is None or files.has_room_for(names):
            return [*run]
    for name, since in sealed.marked.items():
        # A mark from a clock that was ahead must not stay until that time comes.
        is_old = abs(time.time() - since) >= _KEEP_REMOVED_SECONDS
        manifest = sealed.manifests[name]
        if is_urgent or is_old or 2 * shots_kept(manifest) <= row_count(manifest):
            return [name]
    return []


def _runs(sealed: SealedSegments, segment_shots: int) -> Iterator[tuple[list[str], bool]]:
    """Yields the possible merges, best first, and whether each is above the first tier."""
    sizes, merges = map(sealed.segments.measured, (shots_kept, merge_count))
    free = {n: sizes.get(n, 0) for n in sealed.segments if merges.get(n, 0) < MOST_MERGES}
    for number, tier in enumerate(_tiers(segment_shots, sealed.shots)):
        if run := _filling(free, tier):
            yield run, number > 0
    # Only equals, or the same shots would be merged again with each few that follow.
    small = {name: merges.get(name, 0) for name, size in free.items() if 2 * size < segment_shots}
    for count, equals in groupby(sorted(small, key=small.__getitem__), small.__getitem__):
        if len(run := [*equals]) >= (FAN_IN if count else 2):
            yield run[:FAN_IN], False


def _tiers(segment_shots: int, shots: int) -> Iterator[int]:
    yield (tier := min(FAN_IN * segment_shots, _FIRST_TIER_SHOTS))
    while tier < TOP_TIER_SHOTS:
        tier = min(_TIER_FACTOR * tier, TOP_TIER_SHOTS)
        if shots >= _LEAST_SEGMENTS * tier:
            yield tier


def _filling(sizes: Mapping[str, int], tier: int) -> list[str]:
    """Gives the first run of segments, each under half of the tier, that fills it."""
    run, shots = list[str](), 0
    for name, size in sizes.items():
        if 2 * size >= tier:
            run, shots = [], 0
            continue
        run.append(name)
        if (shots := shots + size) >= tier:
            return run
    return []
