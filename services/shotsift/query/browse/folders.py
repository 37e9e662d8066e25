"""The files under a path, in the order of their paths. It reads only those that are asked for."""

import heapq
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from shotsift.core.deadline import check_time
from shotsift.core.records import locations_under
from shotsift.index.joined import parts_of
from shotsift.index.source_choice import ALWAYS, UNDATED, Period, by_path, under
from shotsift.index.source_facts import channel_code, path_key
from shotsift.index.sources import Sources, prefixes_of
from shotsift.index.view import IndexView
from shotsift.v1.records_pb2 import Source

# A file's place in the order of paths, and its source.
Filed = tuple[bytes, Source]


class Folder:
    def __init__(
        self, snapshot: IndexView, path: bytes, channel: str = "", period: Period = ALWAYS
    ) -> None:
        """A channel narrows the files down. A period leaves out most that lie outside it."""
        self._parts = [part.sources for part in parts_of(snapshot)]
        self._path, self._channel, self._period = path, channel.casefold(), period

    def files(self, first: bytes = b"", *, backward: bool = False) -> Iterator[Filed]:
        """Yields those from a place on, or before it. One with several paths is at the first."""
        for prefix in prefixes_of(self._path)[:: -1 if backward else 1]:
            beyond = prefix[:-1] + bytes([prefix[-1] + 1])
            start = min(first, beyond) if backward else max(first, prefix)
            found = (self._starting(part, prefix, start, backward) for part in self._parts)
            yield from heapq.merge(*found, key=lambda filed: filed[0], reverse=backward)

    def count_undated(self) -> int:
        count = 0
        for part in self._parts:
            facts = under(part, [self._path])
            channels = facts["channel"][~facts["dated"]]
            count += int(np.isin(channels, [*map(channel_code, self._names(part))]).sum())
        return count

    def _names(self, sources: Sources) -> list[str]:
        return [name for name in sources.channels if self._channel in ("", name.casefold())]

    def _starting(
        self, sources: Sources, prefix: bytes, start: bytes, backward: bool
    ) -> Iterator[Filed]:
        periods = dict.fromkeys(self._names(sources), self._period)
        every = by_path(sources, periods, start, backward=backward)
        for key, source_id in takewhile(lambda filed: filed[0].startswith(prefix), every):
            check_time()
            source = sources[source_id]
            if self._period == UNDATED and source.HasField("aired_at"):
                continue
            if key == min(
                path_key(source, at.path) for at in locations_under(source, [self._path])
            ):
                yield key, source
