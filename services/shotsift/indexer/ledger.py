"""Keeps the indexer's place in the scores topic inside the catalog.

Whatever the catalog loses, it loses the later place with it, so those scores are read again.
"""

from collections.abc import Mapping

from shotsift.index.store import Index


class CatalogLedger:
    def __init__(self, index: Index) -> None:
        self._index = index

    def read(self) -> tuple[int, Mapping[str, int]]:
        snapshot = self._index.snapshot()
        return snapshot.generation, snapshot.offsets

    def advance(self, generation: int, offsets: Mapping[str, int]) -> bool:
        with self._index.edit() as edit:
            if edit.before.generation != generation:
                return False
            for partition, offset in offsets.items():
                edit.put("offset", partition, str(offset).encode())
        return True
