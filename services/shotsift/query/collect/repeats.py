"""Finds the shots that are airings of the same footage."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

import numpy as np

from shotsift.core.arrays import Doubles, Floats
from shotsift.core.memory import memory_scope, reserve
from shotsift.core.wording import Wording, are_same_words, wording_of
from shotsift.index.likeness import SAME_SECONDS
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, Snapshot
from shotsift.models.spec import REPEAT_COSINE
from shotsift.query.collect.takes import Takes
from shotsift.query.execute.top import place_number
from shotsift.query.terms.coverage import SAID, SHOWN, Kinds
from shotsift.v1.shards_pb2 import Airing
from shotsift.v1.storage_pb2 import Text

# A shot joins a group only this few places after its last member. So how far a search looks
# ahead changes no group, and pages neither skip nor repeat a shot.
REACH = 64

_Field = Literal["said", "shown"]


class Likeness(Protocol):
    """Describes ranked shots by their positions, whichever shards they are in."""

    def looks_and_lengths(self, width: int) -> tuple[Floats, Doubles]: ...

    def airings(self, positions: Sequence[int]) -> Sequence[tuple[int, Airing]]:
        """Gives each with its shard."""


def describe_airing(place: Place, takes: Takes, snapshot: Snapshot) -> Airing:
    def text(kinds: Kinds) -> bytes | None:
        texts = [place[0].message(TEXT_LAYERS[kind], place[1]) for kind in kinds]
        known = [text for text in texts if text is not None]
        return b"".join(known) if known else None

    first = takes.first_of(place)
    take = first and place_number(snapshot.segment_numbers[first[0]], first[1])
    return Airing(take=take, said=text(SAID), shown=text(SHOWN))


@memory_scope()
def group_repeats(
    shots: int, width: int, likeness: Likeness, count: int, *, reads_screen: bool
) -> list[list[int]]:
    """Gives the positions of up to `count` groups. Each is led by the earliest shot that is left.

    A group is complete once `REACH` places follow its last one. Tickers and clocks differ between
    airings, so the words on screen count only for a query that `reads_screen`.
    """
    if not (shots and width):
        return [[position] for position in range(shots)][:count]
    # The looks are held four times on their way, in floats of four bytes.
    reserve(4 * 4 * shots * width, f"grouping {shots:,} shots", "ask for fewer hits")
    looks, lengths = likeness.looks_and_lengths(width)
    airings = _Airings(likeness, ("said", "shown") if reads_screen else ("said",))
    free = np.ones(shots, np.bool_)
    groups: list[list[int]] = []
    for leader in range(shots):
        if free[leader] and len(groups) < count:
            free[leader] = False
            alike = np.flatnonzero(looks @ looks[leader] > REPEAT_COSINE)
            alike = alike[free[alike] & (np.abs(lengths[alike] - lengths[leader]) < SAME_SECONDS)]
            groups.append([leader, *airings.among(leader, alike.tolist())])
            free[groups[-1]] = False
    return groups


class _Airings:
    """Tells a shot's other airings from the shots that only look like it."""

    def __init__(self, likeness: Likeness, fields: Sequence[_Field]) -> None:
        self._likeness = likeness
        self._known: dict[int, tuple[int, Airing]] = {}
        self._fields = fields
        self._wordings: dict[int, list[Wording | None]] = {}

    def among(self, leader: int, alike: Sequence[int]) -> Iterator[int]:
        if not alike or alike[0] - leader > REACH:
            return
        self._fetch(leader, alike)
        if self._take(leader) is None:
            return
        last, takes, words = leader, {None, self._take(leader)}, self._words(leader)
        for number, at in enumerate(alike):
            if at - last > REACH:
                return
            if at not in self._known:
                self._fetch(last, alike[number:])
            if self._take(at) in takes:
                continue
            pairs = [*zip(words, self._words(at), strict=True)]
            if all(a is None or b is None or are_same_words(a, b) for a, b in pairs):
                # Or a leader whose words are unknown would gather different statements.
                words = [b if a is None else a for a, b in pairs]
                takes.add(self._take(at))
                yield (last := at)

    def _fetch(self, last: int, alike: Sequence[int]) -> None:
        """Asks at once for all that are within reach, as each question may cross the network."""
        near = (at for at in (last, *alike[:REACH]) if at - last <= REACH)
        if new := [at for at in near if at not in self._known]:
            self._known |= zip(new, self._likeness.airings(new), strict=True)

    def _words(self, at: int) -> list[Wording | None]:
        # A `cache` would make a cycle, which keeps every shard's work after the search.
        if at not in self._wordings:
            self._wordings[at] = [_wording(self._known[at][1], field) for field in self._fields]
        return self._wordings[at]

    def _take(self, at: int) -> tuple[int, int] | None:
        shard, airing = self._known[at]
        return (shard, airing.take) if airing.HasField("take") else None


def _wording(airing: Airing, field: _Field) -> Wording | None:
    """Gives None if the shot's text is unknown."""
    if not airing.HasField(field):
        return None
    return wording_of(Text.FromString(getattr(airing, field)).captions)
