"""Finds the shots that are airings of the same footage."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from shotsift.core.memory import memory_scope, reserve
from shotsift.core.wording import Wording, are_same_words, wording_of
from shotsift.index.likeness import SAME_SECONDS, looks_and_lengths
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, Snapshot
from shotsift.models.spec import REPEAT_COSINE
from shotsift.query.collect.takes import Takes
from shotsift.query.terms.coverage import SAID, SHOWN, Kinds
from shotsift.v1.storage_pb2 import Text

# A shot joins a group only this few places after its last member. So how far a search looks
# ahead changes no group, and pages neither skip nor repeat a shot.
REACH = 64


@memory_scope()
def group_repeats(
    places: Sequence[Place], snapshot: Snapshot, count: int, *, reads_screen: bool
) -> list[list[int]]:
    """Gives the positions of up to `count` groups. Each is led by the earliest shot that is left.

    A group is complete once `REACH` places follow its last one. Tickers and clocks differ between
    airings, so the words on screen count only for a query that `reads_screen`.
    """
    if not (places and snapshot.embedding_width):
        return [[position] for position in range(len(places))][:count]
    import faiss

    # The looks are held twice, in floats of four bytes.
    size = 2 * 4 * len(places) * snapshot.embedding_width
    reserve(size, f"grouping {len(places):,} shots", "ask for fewer hits")
    looks, lengths = looks_and_lengths(places, snapshot)
    index = faiss.IndexFlatIP(looks.shape[1])
    index.add(looks)
    airings = _Airings(places, snapshot, [SAID, SHOWN] if reads_screen else [SAID])
    free = np.ones(len(places), np.bool_)
    groups: list[list[int]] = []
    for leader in range(len(places)):
        if free[leader] and len(groups) < count:
            free[leader] = False
            alike = np.sort(index.range_search(looks[leader : leader + 1], REPEAT_COSINE)[2])
            alike = alike[free[alike] & (np.abs(lengths[alike] - lengths[leader]) < SAME_SECONDS)]
            groups.append([leader, *airings.among(leader, alike.tolist())])
            free[groups[-1]] = False
    return groups


class _Airings:
    """Tells a shot's other airings from the shots that only look like it."""

    def __init__(self, places: Sequence[Place], snapshot: Snapshot, kinds: list[Kinds]) -> None:
        takes = Takes(snapshot)
        self._take = cache(lambda at: takes.first_of(places[at]))
        self._words = cache(lambda at: [_wording(places[at], some) for some in kinds])

    def among(self, leader: int, alike: Sequence[int]) -> Iterator[int]:
        if not alike or alike[0] - leader > REACH or self._take(leader) is None:
            return
        last, takes, words = leader, {None, self._take(leader)}, self._words(leader)
        for at in alike:
            if at - last > REACH:
                return
            if self._take(at) in takes:
                continue
            pairs = [*zip(words, self._words(at), strict=True)]
            if all(a is None or b is None or are_same_words(a, b) for a, b in pairs):
                # Or a leader whose words are unknown would gather different statements.
                words = [b if a is None else a for a, b in pairs]
                takes.add(self._take(at))
                yield (last := at)


def _wording(place: Place, kinds: Kinds) -> Wording | None:
    """Gives None if the shot's text is unknown."""
    texts = [place[0].message(TEXT_LAYERS[kind], place[1]) for kind in kinds]
    known = [text for text in texts if text is not None]
    return wording_of(Text.FromString(b"".join(known)).captions) if known else None
