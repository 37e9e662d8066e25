"""Finds sources by their paths or by their content, without a look at each one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from shotsift.v1.records_pb2 import Source

K = TypeVar("K")


class SourceLookup(Generic[K]):
    """It is built when it is first needed, and from then on follows the changes."""

    def __init__(self, keys_of: Callable[[Source], Iterable[K]]) -> None:
        self._keys_of = keys_of
        self._ids: dict[K, Sequence[str]] | None = None

    def of(self, sources: Mapping[str, Source]) -> Mapping[K, Sequence[str]]:
        """Gives the ids of the sources that have each key. `sources` is the same at each call."""
        if self._ids is None:
            ids: dict[K, list[str]] = {}
            for source_id, source in sources.items():
                for key in self._keys_of(source):
                    ids.setdefault(key, []).append(source_id)
            self._ids = {**ids}
        return self._ids

    def after(
        self, old: Mapping[str, Source], new: Mapping[str, Source], changed: Iterable[str]
    ) -> "SourceLookup[K]":
        if new is old:
            return self
        lookup = SourceLookup(self._keys_of)
        if (ids := self._ids) is not None:
            for source_id in changed:
                had, has = ({*self._keys_of(each.get(source_id, Source()))} for each in (old, new))
                if had != has and ids is self._ids:
                    ids = dict(ids)
                for key in has - had:
                    ids[key] = [*ids.get(key, ()), source_id]
                for key in had - has:
                    if others := [other for other in ids.pop(key) if other != source_id]:
                        ids[key] = others
            lookup._ids = ids
        return lookup


def by_path() -> SourceLookup[bytes]:
    return SourceLookup(lambda source: [location.path for location in source.locations])


def by_fingerprint() -> SourceLookup[str]:
    return SourceLookup(lambda source: [source.fingerprint] if source.fingerprint else [])
