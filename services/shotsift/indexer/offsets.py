"""Keeps the indexer's place in the scores topic inside the catalog.

Whatever the catalog loses, it loses the later place with it, so those scores are read again.
"""

from collections.abc import Mapping

from shotsift.bus.interface import Position
from shotsift.index.store import Index


class CatalogOffsets:
    def __init__(self, index: Index) -> None:
        self._index = index

    def read(self) -> tuple[int, Mapping[int, Position]]:
        snapshot = self._index.snapshot()
        texts = ((partition, text.partition(" ")) for partition, text in snapshot.offsets.items())
        return snapshot.generation, {int(p): Position(int(at), mark) for p, (at, _, mark) in texts}

    def advance(self, generation: int, positions: Mapping[int, Position]) -> bool:
        with self._index.edit() as edit:
            if edit.before.generation != generation:
                return False
            for partition, place in positions.items():
                edit.put("offset", str(partition), f"{place.offset} {place.mark}".encode())
        return True
