"""Looks programme titles up in the guide, by channel and air time."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_NAME_CHARACTERS
from shotsift.index.guide import Guide, Listings
from shotsift.index.view import IndexView

MAX_TITLES = 100
DAMAGED = "the guide is damaged; run shotsift verify --repair, or import it again"
# From Thai on, scripts may have no spaces between their words.
_FIRST_UNSPACED = "\u0e00"
_NO_GUIDE = Guide()
# In a note.
_NAMED = 5


def guide_of(snapshot: IndexView) -> Guide:
    """Gives an empty guide while its file is damaged. Call it within `Index.read`."""
    stored = snapshot.guide_file
    return _NO_GUIDE if stored.name in snapshot.damaged else stored.content


def titles_at(snapshot: IndexView, channel: str, moments: Doubles) -> list[str]:
    """Gives what was on at each moment, or "". A shot goes by its middle."""
    guide = guide_of(snapshot)
    listings = guide.listings_of(channel)
    found = _listed_at(listings, moments).tolist()
    return [guide.shown(listings.titles[at]) if at >= 0 else "" for at in found]


def titles_during(
    snapshot: IndexView, channel: str, since: float, until: float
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

    def __init__(self, wanted: Sequence[str], snapshot: IndexView) -> None:
        check_titles(wanted)
        self.guide = guide_of(snapshot)
        self._has_file = bool(snapshot.guide_file.name)
        self._patterns = [*map(_pattern, wanted)]
        self._listings: dict[str, Listings] = {}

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

    def notes(self, channels: Set[str]) -> Iterator[str]:
        """Says where the choice on these channels may be other than was meant."""
        if not self.guide.channels:
            yield DAMAGED if self._has_file else "there is no guide yet (see shotsift guide)"
            return
        if unlisted := sorted(name for name in channels if name and not self.guide.ids_for(name)):
            yield f"the guide has nothing for {first_few(unlisted)} (see shotsift guide --map)"
        is_listed = np.zeros_like(self.chosen)
        for name in channels:
            is_listed[self.listings_of(name).titles] = True
        titles = is_listed.nonzero()[0].tolist()
        if len(shown := sorted({*map(self.guide.shown, titles)})) > len(self._patterns):
            yield f"titles with those words: {first_few(shown)}; start with = for a whole title"
        elif not shown:
            yield "the guide has no such title on those channels"

    def listings_of(self, channel: str) -> Listings:
        """Gives the chosen programmes on a channel of the index."""
        if channel not in self._listings:
            every = self.guide.listings_of(channel)
            self._listings[channel] = every.at(self.chosen[every.titles].nonzero()[0])
        return self._listings[channel]


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(repr, names[:_NAMED])) + more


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
