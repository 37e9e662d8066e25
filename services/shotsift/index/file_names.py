"""The names of the files that a snapshot needs."""

from collections.abc import Iterable, Iterator, Set
from itertools import chain
from typing import Any

from shotsift.index.sealed import SealedSegments


class FileNames(Set[str]):
    """It lists those of the segments only when it must, and never copies them."""

    def __init__(self, sealed: SealedSegments, others: set[str]) -> None:
        self._sealed, self._others = sealed, others

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> set[Any]:
        return set(names)

    def __contains__(self, name: object) -> bool:
        return name in self._others or name in self._sealed.files

    def __iter__(self) -> Iterator[str]:
        return chain(self._others, self._sealed.files)

    def __len__(self) -> int:
        return len(self._others) + len(self._sealed.files)
