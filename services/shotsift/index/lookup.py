"""The sources that are still in the catalog, by their paths, their content and their channels."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from shotsift.index.source_facts import FACTS, ChannelSummary, Facts, channel_name, facts_of
from shotsift.v1.records_pb2 import Source


class RecentSources:
    """Each lookup is built when it is first needed, and from then on follows the changes."""

    def __init__(self, by_id: Mapping[str, Source]) -> None:
        self.by_id = by_id

    def after(self, changes: Mapping[str, bytes | None]) -> "RecentSources":
        if not changes:
            return self
        news = {i: Source.FromString(value) for i, value in changes.items() if value is not None}
        by_id, gone = {**self.by_id, **news}, changes.keys() - news.keys()
        for source_id in gone:
            by_id.pop(source_id, None)
        later = RecentSources(by_id)
        if "_ids" in vars(self):
            later._ids = ids = dict(self._ids)
            for source_id in changes:
                had, has = (_keys_of(each.get(source_id)) for each in (self.by_id, by_id))
                for key in has - had:
                    ids[key] = [*ids.get(key, ()), source_id]
                for key in had - has:
                    if others := [other for other in ids.pop(key) if other != source_id]:
                        ids[key] = others
        if "_items" in vars(self):
            later._items = self._items | {i: _item_of(source) for i, source in news.items()}
            for source_id in gone:
                later._items.pop(source_id, None)
        return later

    def ids_at(self, path: bytes) -> Sequence[str]:
        return self._ids.get(path, ())

    def ids_with(self, fingerprint: str) -> Sequence[str]:
        return self._ids.get(fingerprint, ())

    @cached_property
    def listed(self) -> list[Source]:
        return [*self.by_id.values()]

    @cached_property
    def facts(self) -> Facts:
        """An item for each of `listed`."""
        return np.frombuffer(b"".join(self._items.values()), FACTS)

    @cached_property
    def channels(self) -> Mapping[str, ChannelSummary]:
        codes = self.facts["channel"]
        own = ((code, self.facts[codes == code]) for code in np.unique(codes).tolist())
        return {channel_name(code): ChannelSummary.of(facts) for code, facts in own}

    @cached_property
    def _ids(self) -> dict[Any, Sequence[str]]:
        """By paths, which are bytes, and by fingerprints, which are text."""
        ids: dict[Any, list[str]] = {}
        for source_id, source in self.by_id.items():
            for key in _keys_of(source):
                ids.setdefault(key, []).append(source_id)
        return {**ids}

    @cached_property
    def _items(self) -> dict[str, bytes]:
        return {source_id: _item_of(source) for source_id, source in self.by_id.items()}


def _keys_of(source: Source | None) -> set[bytes | str]:
    if source is None:
        return set()
    keys: set[bytes | str] = {source.fingerprint, *(at.path for at in source.locations)}
    return keys - {""}


def _item_of(source: Source) -> bytes:
    return np.array(facts_of(source, source.SerializeToString()), FACTS).tobytes()
