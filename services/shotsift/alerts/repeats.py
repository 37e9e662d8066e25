"""Says whether two matches are airings of the same footage, in one shard or in two."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from shotsift.alerts.matches import may_repeat
from shotsift.core.arrays import Floats
from shotsift.core.wording import may_be_same_words
from shotsift.index.likeness import looks_and_lengths
from shotsift.index.records import ShotKey
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.models.spec import REPEAT_COSINE
from shotsift.v1.query_pb2 import Hit

T = TypeVar("T")
# Gives the first part of the long shot that a shot belongs to, or None for a fixed camera.
TakeOf = Callable[[Place], Place | None]
# Gives the other shards that may have a channel's shots. "" stands for no channel.
Elsewhere = Callable[[str], Iterable[Index]]


class Repeats:
    """Serves one round, and reads each shot once."""

    def __init__(
        self, snapshot: Snapshot, takes: Callable[[Snapshot], TakeOf], elsewhere: Elsewhere
    ) -> None:
        self._snapshot, self._elsewhere = snapshot, elsewhere
        own_takes = takes(snapshot)

        def look(place: Place, now: Snapshot) -> Floats:
            vector: Floats = looks_and_lengths([place], now)[0][0]
            return vector

        def take(place: Place, now: Snapshot) -> Place | None:
            return (own_takes if now is snapshot else takes(now))(place)

        self._look = cache(lambda *shot: self._read(look, *shot))
        self._take = cache(lambda *shot: self._read(take, *shot))

    def is_same_footage(self, one: Hit, other: Hit) -> bool:
        if not (may_repeat(one, other) and may_be_same_words(one, other)):
            return False
        first, second = ((hit.channel, (hit.source_id, hit.shot_number)) for hit in (one, other))
        look, other_look = self._look(*first), self._look(*second)
        if look is None or other_look is None or look @ other_look <= REPEAT_COSINE:
            return False
        return (take := self._take(*first)) is not None and self._take(*second) not in (None, take)

    def _read(self, reader: Callable[[Place, Snapshot], T], channel: str, key: ShotKey) -> T | None:
        """Gives None if the index no longer has the shot."""

        def read(snapshot: Snapshot) -> list[T]:
            return [reader(place, snapshot)] if (place := snapshot.locate(key)) else []

        if found := read(self._snapshot):
            return found[0]
        return next((own for index in self._elsewhere(channel) for own in index.read(read)), None)
