"""Decides, from what the index holds, how much of a file still has to be read."""

import os
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import xxhash

from shotsift.index.snapshot import Snapshot
from shotsift.media import identity
from shotsift.media.discovery import absolute
from shotsift.media.video import check_readable
from shotsift.segmenter.spans import ShotList, Span
from shotsift.v1.records_pb2 import Location, Source


@dataclass(frozen=True)
class Job:
    path: Path
    # The news about the source, which travels with each of its shots.
    source: Source
    shot_list: ShotList | None = None
    # Shots that are stored, and those of them that lack a layer.
    stored: Sequence[Span] = ()
    to_rescore: Sequence[Span] = ()
    # Whether the whole file has been cut into shots before.
    is_cut: bool = False
    moved: bool = False


def known_source(snapshot: Snapshot, path: Path) -> Source | None:
    """The source at `path`, if the file has not been touched since it was seen."""
    here = _location(path)
    for source_id in snapshot.source_ids_by_path.get(here.path, ()):
        for place in snapshot.sources[source_id].locations:
            if (place.path, place.stamp, place.replaced_by) == (here.path, here.stamp, ""):
                return snapshot.sources[source_id]
    return None


def every_shot_has(snapshot: Snapshot, banks: Set[str]) -> bool:
    shots = snapshot.shots_by_source.total()
    return all(bank in snapshot.ranges and snapshot.ranges[bank].shots == shots for bank in banks)


def plan(snapshot: Snapshot, path: Path, shot_list: ShotList | None, banks: Set[str]) -> Job:
    """Reads the whole file unless it is known and untouched."""
    here = _location(path)
    known = known_source(snapshot, path)
    fingerprint = known.fingerprint if known else identity.fingerprint(path)
    source_id = _source_id(snapshot, fingerprint, shot_list, known)
    # After any removal, even by a machine whose clock is ahead.
    seen = max(time.time_ns() // 1000, snapshot.removed.get(source_id, 0) + 1)
    news = Source(source_id=source_id, fingerprint=fingerprint, locations=[here], seen_micros=seen)
    stored = snapshot.sources.get(source_id)
    if stored is None:
        return Job(path, news, shot_list)

    paths = [place.path for place in stored.locations if not place.replaced_by]
    if here.path not in paths:
        # Only now: a copy that is merely unplugged when another is indexed again is not forgotten.
        gone = (old for old in paths if not os.path.exists(old))  # noqa: PTH110 (bytes)
        news.locations.extend(Location(path=old, gone=True) for old in gone)
    complete = snapshot.is_complete(stored)
    shots = [] if complete and every_shot_has(snapshot, banks) else snapshot.shots_of(source_id)
    spans = [Span(s.number, s.start_seconds, s.end_seconds, s.shot_id) for s, _ in shots]
    lacking = [span for span, (_, has) in zip(spans, shots, strict=True) if not banks <= has]
    return Job(path, news, shot_list, spans, lacking, complete, moved=here.path not in paths)


def _location(path: Path) -> Location:
    check_readable(path)
    return Location(path=os.fsencode(absolute(path)), stamp=identity.stamp(path))


def _source_id(
    snapshot: Snapshot, fingerprint: str, shot_list: ShotList | None, known: Source | None
) -> str:
    """A shot list makes a source of its own, which a later run without the list leaves as it is."""
    if shot_list is not None:
        return f"{fingerprint}-{xxhash.xxh32_hexdigest(repr(shot_list).encode())}"
    same = (
        [known] if known else (s for s in snapshot.sources.values() if s.fingerprint == fingerprint)
    )
    return next((source.source_id for source in same if snapshot.is_complete(source)), fingerprint)
