"""Reads a file of settled sources by channel, by air time and by path."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.files import in_blocks
from shotsift.index.record_file import RecordFile
from shotsift.index.source_facts import FACTS, SUMMARY, ChannelSummary, Facts, channel_code
from shotsift.index.strings import Strings
from shotsift.v1.records_pb2 import Source

_FEW = 64
_PATHS_REMEMBERED = 1024
_NONE = np.zeros(0, np.int64)


class SourceFile(RecordFile[Source]):
    @cached_property
    def stretches(self) -> Mapping[str, range]:
        """Each channel's rows, with the stale ones."""
        names, stretches, start = Strings(self.arrays, "channels"), {}, 0
        for at, size in enumerate(self._summaries["sources"].tolist()):
            stretches[names.get(at).decode()] = range(start, start := start + size)
        return stretches

    @cached_property
    def channels(self) -> Mapping[str, ChannelSummary]:
        """It counts again only the channels that have a stale row."""
        stored = map(ChannelSummary._make, self._summaries.tolist())
        channels = dict(zip(self.stretches, stored, strict=True))
        for name, rows in self.stretches.items() if self.stale else ():
            if not (kept := self.kept[rows.start : rows.stop]).all():
                facts = in_blocks(self.arrays, "facts").rows(rows.start, rows.stop)
                channels[name] = ChannelSummary.of(facts[kept].view(FACTS)[:, 0])
        return {name: summary for name, summary in channels.items() if summary.sources}

    def on_channel(self, name: str, since: int, until: int) -> Rows:
        """Gives the rows of this very spelling that start in [since, until)."""
        if not (own := self.stretches.get(name)):
            return _NONE
        if name not in self._starts:
            starts = in_blocks(self.arrays, "starts").rows(own.start, own.stop)
            self._starts[name] = starts, int(starts[0]), int(starts[-1])
        starts, first, last = self._starts[name]
        if first >= until or last < since:
            return _NONE
        rows = np.arange(*own.start + starts.searchsorted([since, until]))
        return rows[self.kept[rows]] if self.stale else rows

    def facts(self, rows: Rows) -> Facts:
        stored = in_blocks(self.arrays, "facts")
        if len(rows) < _FEW:
            stored.check_rows(rows)
        else:
            stored.check(int(rows.min()), int(rows.max()) + 1)
        facts: Facts = stored.unchecked.take(rows, axis=0).view(FACTS)[:, 0]
        ends, codes = self._codes
        facts["channel"] = codes[ends.searchsorted(rows, "right")]
        return facts

    def by_path(self, first: bytes, *, backward: bool = False) -> Iterator[tuple[bytes, str]]:
        """Yields each `path_key` from `first` on, or those before it, with its source's id."""
        rows = in_blocks(self.arrays, "path_rows")
        if not (places := range(len(rows.unchecked))):
            return
        start = bisect_left(places, first, key=(key_at := self._paths.get))
        for at in reversed(places[:start]) if backward else places[start:]:
            if (row := int(rows.rows(at, at + 1)[0])) not in self.stale:
                yield key_at(at), self.name(row)

    def rows_under(self, prefixes: Sequence[bytes]) -> Rows:
        """Gives the row of each `path_key` that starts with one of a path's `prefixes_of`."""
        rows, found = in_blocks(self.arrays, "path_rows"), [_NONE]
        if not (places := range(len(rows.unchecked))):
            return _NONE
        stop = bisect_left(places, prefixes[0], key=self._paths.get)
        for prefix in prefixes:
            start = self._next_from(prefix, places, stop)
            stop = self._next_from(prefix[:-1] + bytes([prefix[-1] + 1]), places, start)
            if start < stop:
                found.append(rows.rows(start, stop))
        every = np.concatenate(found)
        return every[self.kept[every]] if self.stale else every

    def _next_from(self, key: bytes, places: range, start: int) -> int:
        """Bisects for a key that is likely near `start`, so it looks ahead in steps that grow."""
        end, step = start, 1
        while end < len(places) and self._paths.get(end) < key:
            start, end, step = end + 1, end + step, 4 * step
        return bisect_left(places, key, start, min(end, len(places)), key=self._paths.get)

    def may_have(self, path: bytes) -> bool:
        """Says whether any `path_key` starts with these bytes."""
        known = self.content.path_starts
        if (found := known.get(path)) is None:
            places = range(len(in_blocks(self.arrays, "path_rows").unchecked))
            at = bisect_left(places, path, key=self._paths.get) if places else 0
            if len(known) > _PATHS_REMEMBERED:
                known.clear()
            found = known[path] = at < len(places) and self._paths.get(at).startswith(path)
        return found

    @cached_property
    def _starts(self) -> dict[str, tuple[Rows, int, int]]:
        """Each channel's starts, with the first and the last."""
        return {}

    @cached_property
    def _summaries(self) -> Facts:
        return self.arrays["summaries"].view(SUMMARY)[:, 0]

    @cached_property
    def _codes(self) -> tuple[Rows, Rows]:
        ends = [rows.stop for rows in self.stretches.values()]
        return np.array(ends), np.array([*map(channel_code, self.stretches)])

    @cached_property
    def _paths(self) -> Strings:
        return Strings(self.arrays, "paths")
