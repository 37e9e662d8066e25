"""Decides, from what the index holds, how much of a file still has to be read."""

import os
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from shotsift.core.airings import Airing, id_suffix
from shotsift.core.records import present_locations
from shotsift.index.records import CAPTIONS, EMBEDDINGS, VECTORS
from shotsift.index.view import PlanningView
from shotsift.media import identity
from shotsift.media.discovery import absolute
from shotsift.media.files import check_readable
from shotsift.segmenter.airings import Choice, Claim, choose_airing
from shotsift.segmenter.sent_sources import SentSources
from shotsift.segmenter.source_ids import Recipe, choose_source_id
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
    choice: Choice = Choice(Airing())
    # The airing whose stored shots the job goes by. The indexer copies them, if it is another one.
    stored_as: Source | None = None
    # Whether an earlier file of the batch has sent all that its content lacked.
    is_sent: bool = False
    # If it is a new airing of content that is known, one of the others.
    repeats: Source | None = None


def known_sources(snapshot: PlanningView, path: Path) -> list[Source]:
    """Returns the sources at `path`, if the file has not been touched since it was seen."""
    here = _location(path)
    return [source for source, place in _at(snapshot, here.path) if place.stamp == here.stamp]


def every_shot_has(snapshot: PlanningView, banks: Set[str]) -> bool:
    shots = snapshot.shots
    return all(bank in snapshot.ranges and snapshot.ranges[bank].shots == shots for bank in banks)


def plan(
    snapshot: PlanningView,
    path: Path,
    recipe: Recipe,
    claim: Claim,
    banks: Set[str],
    sent: SentSources,
) -> Job:
    """Plans the work for a file. It hashes all of the file unless that is known and untouched."""
    here, known = _location(path), known_sources(snapshot, path)
    update = Source(
        fingerprint=known[0].fingerprint if known else identity.fingerprint(path),
        subtitles=identity.subtitles_hash(path),
        programme=recipe.programme,
        locations=[here],
    )
    same = sent.with_content(snapshot, update)
    choice = choose_airing(same, update, claim)
    home = choice.source
    earlier = next(
        (s for s, _ in _at(snapshot, here.path) if s.programme == recipe.programme), None
    )
    spare = earlier.channel if earlier and not home else ""
    airing = choice.airing.over(Airing(spare or claim.spare_channel))

    def is_whole(source: Source) -> bool:
        return snapshot.is_complete(source) or sent.whole(snapshot, source.source_id) is not None

    update.source_id = choose_source_id(update, recipe, airing, home, same, is_whole)
    # It must be later than any removal, even one by a machine whose clock is ahead.
    update.seen_micros = max(time.time_ns() // 1000, snapshot.removed.get(update.source_id, 0) + 1)
    stored = next((source for source in same if source.source_id == update.source_id), None)
    _news_of(airing, claim, snapshot.sources.get(update.source_id, Source())).put_on(update)
    if like := stored or home:
        update.shot_suffix = like.shot_suffix
    elif same:
        update.shot_suffix = id_suffix(update.source_id)
    update.locations.extend(_other_places(here, recipe, choice, stored))
    job = Job(
        path,
        update,
        recipe.shot_list,
        moved=here.path not in _paths(stored),
        replaces=None if stored else earlier,
        choice=replace(choice, airing=airing),
        repeats=None if like or not same else choice.previous or same[0],
    )
    return _with_stored_shots(job, snapshot, banks, sent)


def _with_stored_shots(job: Job, snapshot: PlanningView, banks: Set[str], sent: SentSources) -> Job:
    """Fills in what the index has, in any airing, of the job's shots."""
    if whole := sent.whole(snapshot, job.source.source_id):
        _take_length(job.source, whole)
        return replace(job, is_cut=True, is_sent=True, stored_as=whole)
    if not (airings := snapshot.airings_of(job.source)):
        return job
    stored = snapshot.fullest(airings)
    if complete := snapshot.is_complete(stored):
        _take_length(job.source, stored)
    salvaged = snapshot.salvaged.get(stored.source_id)
    is_done = complete and every_shot_has(snapshot, banks) and salvaged is None
    if salvaged is not None:
        lost = (n for n in salvaged.shots_by_layer if n == CAPTIONS or n.startswith(VECTORS))
        banks = {*banks, *lost, *([EMBEDDINGS] if snapshot.model else ())}
    shots = [] if is_done else snapshot.shots_of(stored.source_id)
    spans = [Span.of(shot) for shot, _ in shots]
    lacking = [span for span, (_, has) in zip(spans, shots, strict=True) if not banks <= has]
    return replace(job, stored=spans, to_rescore=lacking, is_cut=complete, stored_as=stored)


def _news_of(airing: Airing, claim: Claim, stored: Source) -> Airing:
    """Leaves out what only the index says. It could undo a correction that is on its way there."""
    old, given = Airing.of(stored), claim.airing
    return Airing(
        airing.channel if given.channel or not old.channel else "",
        airing.aired_at if given.aired_at or not old.aired_at else None,
    )


def _take_length(source: Source, whole: Source) -> None:
    source.total_shots, source.duration_seconds = whole.total_shots, whole.duration_seconds


def _other_places(
    here: Location, recipe: Recipe, choice: Choice, stored: Source | None
) -> list[Location]:
    """Gives the places that the source takes over with the file, and those that it has lost."""
    # A list is for the airing, so its copies must not keep their other shots.
    left = [choice.source] if recipe.shot_list and not stored else []
    if choice.previous is not choice.source and not choice.previous_stays:
        left.append(choice.previous)
    places = [at for source in left if source for at in present_locations(source)]
    if here.path not in (paths := _paths(stored)):
        # Checked only for a new path, so that a copy that is merely unplugged is not forgotten.
        gone = (old for old in paths if not os.path.exists(old))  # noqa: PTH110 (bytes)
        places += [Location(path=old, gone=True) for old in gone]
    return [place for place in places if place.path != here.path]


def _paths(source: Source | None) -> list[bytes]:
    return [place.path for place in source.locations if not place.replaced_by] if source else []


def _location(path: Path) -> Location:
    check_readable(path)
    where = os.fsencode(absolute(path))
    return Location(path=where, stamp=identity.stamp(path), inode=identity.inode(path))


def _at(snapshot: PlanningView, path: bytes) -> list[tuple[Source, Location]]:
    sources = snapshot.sources.at_path(path)
    return [
        (s, at) for s in sources for at in s.locations if at.path == path and not at.replaced_by
    ]
