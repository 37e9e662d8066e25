"""Looks programme titles up in the guide, by channel and air time."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_NAME_CHARACTERS
from shotsift.index.guide import Guide, Listings
from shotsift.index.snapshot import Snapshot

MAX_TITLES = 100
# From Thai on, scripts may have no spaces between their words.
_FIRST_UNSPACED = "\u0e00"
_NO_GUIDE = Guide()


def guide_of(snapshot: Snapshot) -> Guide:
    """Gives an empty guide while its file is damaged. Call it within `Index.read`."""
    stored = snapshot.guide_file
    return _NO_GUIDE if stored.name in snapshot.damaged else stored.content


def titles_at(snapshot: Snapshot, channel: str, moments: Doubles) -> list[str]:
    """Gives what was on at each moment, or "". A shot goes by its middle."""
    guide = guide_of(snapshot)
    listings = guide.listings_of(channel)
    found = _listed_at(listings, moments).tolist()
    return [guide.shown(listings.titles[at]) if at >= 0 else "" for at in found]


def titles_during(
    snapshot: Snapshot, channel: str, since: float, until: float
) -> Iterator[tuple[int, int, str]]:
    """Yields the start, end and title of each programme with a part in that time, in order."""
    guide = guide_of(snapshot)
    every = guide.listings_of(channel)
    some = every.at((every.ends > since) & (every.starts < until))
    for start, end, title in zip(*(column.tolist() for column in some), strict=True):
        yield start, end, guide.shown(title)


def check_titles(wanted: Sequence[str]) -> None:
    if len(wanted) > MAX_TITLES:
        raise BadInputError(f"give at most {MAX_TITLES} titles")
    for title in wanted:
        if len(title) > MAX_NAME_CHARACTERS or not fold(title):
            raise BadInputError(
                f"a title needs a letter or a digit, and at most {MAX_NAME_CHARACTERS} characters"
            )


class TitleFilter:
    """Chooses the programmes whose titles have the wanted words, or after "=" are just those."""

    def __init__(self, wanted: Sequence[str], snapshot: Snapshot) -> None:
        check_titles(wanted)
        self.guide = guide_of(snapshot)
        self._patterns = [*map(_pattern, wanted)]
        # Takes a channel of the index.
        self.listings_of = cache(self._listings_of)

    @cached_property
    def chosen(self) -> Bools:
        """Has an item for each of the guide's titles."""
        chosen = np.zeros(len(self.guide.titles), np.bool_)
        for pattern in self._patterns:
            chosen[self.guide.titles_with(pattern)] = True
        return chosen

    def passes(self, channel: str, moments: Doubles) -> Bools:
        return _listed_at(self.listings_of(channel), moments) >= 0

    def touches(self, channel: str, starts: Doubles, ends: Doubles) -> Bools:
        """Says which of these stretches of air time have any part in a chosen programme."""
        some = self.listings_of(channel)
        return _position(some.ends, starts) < some.starts.searchsorted(np.ceil(ends).astype(int))

    def _listings_of(self, channel: str) -> Listings:
        every = self.guide.listings_of(channel)
        return every.at(self.chosen[every.titles])


def _pattern(wanted: str) -> str:
    """Gives what to look for in `Guide.titles_with`."""
    words = fold(wanted)
    if wanted.lstrip().startswith("="):
        return f"| {words} |"
    return " " * (words[0] < _FIRST_UNSPACED) + words + " " * (words[-1] < _FIRST_UNSPACED)


def _listed_at(listings: Listings, moments: Doubles) -> Rows:
    """Gives the listing that each moment lies in, or -1."""
    at = _position(listings.ends, moments)
    return np.where(at < _position(listings.starts, moments), at, -1)


def _position(times: Rows, moments: Doubles) -> Rows:
    """Counts the times up to each moment. With floats, NumPy would first convert all the times."""
    return times.searchsorted(np.floor(moments).astype(np.int64), "right")
