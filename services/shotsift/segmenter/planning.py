"""Decides, from what the index holds, how much of a file still has to be read."""

import os
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import xxhash

from shotsift.core.records import present_locations
from shotsift.index.records import CAPTIONS, EMBEDDINGS, VECTORS
from shotsift.index.snapshot import Snapshot
from shotsift.media import identity
from shotsift.media.discovery import absolute
from shotsift.media.files import check_readable
from shotsift.segmenter.spans import ShotList, Span
from shotsift.v1.records_pb2 import Location, Source


@dataclass(frozen=True)
class Job:
    path: Path
    # What is new about the source. It travels with each of its shots.
    source: Source
    shot_list: ShotList | None = None
    # Shots that are stored, and those of them that lack a layer.
    stored: Sequence[Span] = ()
    to_rescore: Sequence[Span] = ()
    # Whether the whole file has been cut into shots before.
    is_cut: bool = False
    moved: bool = False
    # What the file was before it changed.
    replaces: Source | None = None


@dataclass(frozen=True)
class Recipe:
    """All that decides a file's shots, beside its content."""

    programme: int
    shot_list: ShotList | None
    max_shot_seconds: float


def known_sources(snapshot: Snapshot, path: Path) -> list[Source]:
    """Returns the sources at `path`, if the file has not been touched since it was seen."""
    here = _location(path)
    return [source for source, place in _at(snapshot, here.path) if place.stamp == here.stamp]


def every_shot_has(snapshot: Snapshot, banks: Set[str]) -> bool:
    shots = snapshot.shots
    return all(bank in snapshot.ranges and snapshot.ranges[bank].shots == shots for bank in banks)


def plan(snapshot: Snapshot, path: Path, recipe: Recipe, banks: Set[str]) -> Job:
    """Plans the work for a file. It hashes all of the file unless that is known and untouched."""
    here, known = _location(path), known_sources(snapshot, path)
    update = Source(
        fingerprint=known[0].fingerprint if known else identity.fingerprint(path),
        subtitles=identity.subtitles_hash(path),
        programme=recipe.programme,
        locations=[here],
    )
    same = [
        source
        for source in (known if known and not recipe.shot_list else snapshot.sources.values())
        if (source.fingerprint, source.programme) == (update.fingerprint, update.programme)
    ]
    update.source_id = _source_id(snapshot, update, recipe, same)
    # It must be later than any removal, even one by a machine whose clock is ahead.
    update.seen_micros = max(time.time_ns() // 1000, snapshot.removed.get(update.source_id, 0) + 1)
    stored = snapshot.sources.get(update.source_id)
    if stored is None:
        if recipe.shot_list:
            # The list is for this content, so its copies must not keep their other shots.
            places = (place for source in same for place in present_locations(source))
            update.locations.extend(place for place in places if place.path != here.path)
        earlier = [s for s, _ in _at(snapshot, here.path) if s.programme == recipe.programme]
        return Job(path, update, recipe.shot_list, replaces=next(iter(earlier or same), None))

    paths = [place.path for place in stored.locations if not place.replaced_by]
    if here.path not in paths:
        # Checked only for a new path, so that a copy that is merely unplugged is not forgotten.
        gone = (old for old in paths if not os.path.exists(old))  # noqa: PTH110 (bytes)
        update.locations.extend(Location(path=old, gone=True) for old in gone)
    complete = snapshot.is_complete(stored)
    is_salvaged = update.source_id in snapshot.salvaged
    is_done = complete and every_shot_has(snapshot, banks) and not is_salvaged
    if is_salvaged and snapshot.model:
        banks = {*banks, EMBEDDINGS}
    for layer in snapshot.salvaged[update.source_id].shots_by_layer if is_salvaged else ():
        if layer == CAPTIONS or layer.startswith(VECTORS):
            banks = {*banks, layer}
    shots = [] if is_done else snapshot.shots_of(update.source_id)
    spans = [Span.of(shot) for shot, _ in shots]
    lacking = [span for span, (_, has) in zip(spans, shots, strict=True) if not banks <= has]
    return Job(path, update, recipe.shot_list, spans, lacking, complete, here.path not in paths)


def _location(path: Path) -> Location:
    check_readable(path)
    return Location(path=os.fsencode(absolute(path)), stamp=identity.stamp(path))


def _at(snapshot: Snapshot, path: bytes) -> list[tuple[Source, Location]]:
    sources = (snapshot.sources[i] for i in snapshot.source_ids_by_path.get(path, ()))
    return [
        (s, at) for s in sources for at in s.locations if at.path == path and not at.replaced_by
    ]


def _source_id(snapshot: Snapshot, update: Source, recipe: Recipe, same: Sequence[Source]) -> str:
    """Returns an id that depends on the recipe, so that two runs never mix their shots.

    A complete source keeps its id, unless a shot list or new subtitles call for another.
    """
    for source in same if recipe.shot_list is None else ():
        if snapshot.is_complete(source) and update.subtitles in ("", source.subtitles):
            return source.source_id
    cutting = recipe.shot_list or float(recipe.max_shot_seconds)
    parts = repr((recipe.programme, cutting, update.subtitles))
    return f"{update.fingerprint}-{xxhash.xxh32_hexdigest(parts.encode())}"
