"""Decides which airing of its content a file is: one that the index has, or a new one."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path

from shotsift.core.airings import Airing
from shotsift.core.records import present_locations
from shotsift.media import identity
from shotsift.v1.records_pb2 import Location, Source


@dataclass(frozen=True)
class Claim:
    """What the user, or the file's name, says of a file's airing."""

    airing: Airing = Airing()
    # Set if the time is from a name, and must give way to one that was given by hand.
    time_in_name: Callable[[Path], datetime | None] | None = None
    # Says whether the file at another path gets the same claim in this batch.
    is_shared_by: Callable[[Path], bool] = lambda path: False
    # For an airing that has no other channel.
    spare_channel: str = ""


@dataclass(frozen=True)
class Choice:
    # All that is now known of the file's airing.
    airing: Airing
    # The source of that airing, unless it is a new one.
    source: Source | None = None
    # The source that had this very file until now, and whether other copies keep it as it was.
    previous: Source | None = None
    previous_stays: bool = False


def choose_airing(same: Sequence[Source], news: Source, claim: Claim) -> Choice:
    """`same` are the sources that have the content of `news`, whose first location is the file."""
    here = news.locations[0]
    own = _holder(same, here)
    given = _heeding_given_times(claim, [own] if own else same)
    if own is None:
        fitting = (source for source in same if not given.contradicts(Airing.of(source)))
        best = max(fitting, key=lambda source: _fit(source, news, given), default=None)
        return Choice(given.over(Airing.of(best)) if best else given, best)
    had = Airing.of(own)
    wanted = given.over(had)
    if wanted.key == had.key:
        return Choice(wanted, own, own)
    twin = next((source for source in same if Airing.of(source).key == wanted.key), None)
    copies = (_path(at) for at in present_locations(own) if at.path != here.path)
    stays = any(identity.inode(path) and not claim.is_shared_by(path) for path in copies)
    if twin or (stays and given.contradicts(had)):
        return Choice(wanted, twin, own, stays)
    return Choice(wanted, own, own)


def _holder(same: Sequence[Source], here: Location) -> Source | None:
    """Finds the source that has the file at this path, or had it before it was renamed."""
    places = [(source, at) for source in same for at in source.locations]
    places.sort(key=lambda place: (bool(place[1].replaced_by), -place[1].seen_micros))
    unmoved = [(s, at) for s, at in places if at.path == here.path and not at.replaced_by]
    # Another airing may have had this very file too, by a link or under an earlier name.
    kept = (s for s, at in unmoved if at.inode in ("", here.inode))
    renamed = (s for s, at in places if at.inode == here.inode != identity.inode(_path(at)))
    return next(chain(kept, renamed, (source for source, _ in unmoved)), None)


def _heeding_given_times(claim: Claim, sources: Iterable[Source]) -> Airing:
    """If a file whose name says the same was given another time by hand, that time holds."""
    given, read = claim.airing, claim.time_in_name
    if read is None:
        return given
    for source in sources:
        stored, named = Airing.of(source).aired_at, [read(_path(at)) for at in source.locations]
        if stored and stored not in named and given.aired_at in named:
            return replace(given, aired_at=stored)
    return given


def _fit(source: Source, news: Source, given: Airing) -> tuple[bool, ...]:
    """Of several airings that a copy could belong to, the one with the greatest value gets it."""
    places = present_locations(source)
    return (
        given.over(Airing.of(source)).key == Airing.of(source).key,
        any(not at.replaced_by for at in places),
        source.subtitles == news.subtitles,
        not any(identity.inode(_path(at)) for at in places),  # It may have moved here.
        not source.shot_suffix,
    )


def _path(location: Location) -> Path:
    return Path(os.fsdecode(location.path))
