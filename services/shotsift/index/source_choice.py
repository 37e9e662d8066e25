"""Chooses sources by channel and air time. Its work follows their count, and not the index's."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import cast

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.files import in_blocks
from shotsift.index.source_facts import FACTS, FAR, Facts, channel_code
from shotsift.index.source_file import SourceFile
from shotsift.index.sources import Sources, prefixes_of
from shotsift.index.strings import Strings

# From and until, in microseconds since 1970. A source without an air time starts at FAR.
Period = tuple[int, int]
ALWAYS: Period = -FAR, FAR + 1
UNDATED: Period = FAR, FAR + 1
# By a channel's very spelling, or "" for the sources without one.
Periods = Mapping[str, Period]


def on_air(sources: Sources, periods: Periods) -> Facts:
    """Gives each source that may have a shot in its channel's period, and perhaps a few more."""
    recent = sources.lookups.facts
    parts = [recent[np.isin(recent["channel"], [*map(channel_code, periods)])]]
    parts += (file.facts(rows) for file in _files(sources) for rows in _rows(file, periods))
    return _joined(parts)


def under(sources: Sources, paths: Iterable[bytes]) -> Facts:
    """Gives each source that has a present location at or under one of the absolute paths, once."""
    pairs = [*map(prefixes_of, paths)]
    prefixes = tuple(chain.from_iterable(pairs))
    ids = {source_id for key, source_id in sources.recent_paths if key.startswith(prefixes)}
    parts = [sources.lookups.facts[np.array([i in ids for i in sources.recent], np.bool_)]]
    for file in _files(sources):
        if found := [rows for rows in map(file.rows_under, pairs) if len(rows)]:
            parts.append(file.facts(np.unique(np.concatenate(found))))
    return _joined(parts)


def by_path(
    sources: Sources, periods: Periods, first: bytes, *, backward: bool = False
) -> Iterator[tuple[bytes, str]]:
    """Yields what `Sources.by_path` does, for the sources that `on_air` gives."""
    if [*periods.values()].count(ALWAYS) == len(sources.channels):
        return sources.by_path(first, backward=backward)
    start = bisect_left(paths := sources.recent_paths, (first,))
    every = reversed(paths[:start]) if backward else paths[start:]
    recent = (filed for filed in every if sources.recent[filed[1]].channel in periods)
    settled = (_by_path(file, periods, first, backward) for file in _files(sources))
    return iter(heapq.merge(recent, *settled, reverse=backward))


def _by_path(
    file: SourceFile, periods: Periods, first: bytes, backward: bool
) -> Iterator[tuple[bytes, str]]:
    if not (found := [*_rows(file, periods)]):
        return
    is_chosen = np.zeros(file.manifest.records, np.bool_)
    is_chosen[np.concatenate(found)] = True
    rows = in_blocks(file.arrays, "path_rows").whole()
    if len(places := is_chosen[rows].nonzero()[0]):
        key_at = Strings(file.arrays, "paths").get
        start = bisect_left(places, first, key=key_at)
        for at in places[:start][::-1] if backward else places[start:]:
            yield key_at(at), file.name(rows[at])


def _rows(file: SourceFile, periods: Periods) -> Iterator[Rows]:
    for name in file.channels.keys() & periods.keys():
        (since, until), summary = periods[name], file.channels[name]
        if since < FAR:
            since = -FAR if summary.unmeasured else since - round(summary.longest_seconds * 1e6)
        first, last = _starts(file, name)
        if max(since, first) < min(until, last + 1):
            yield file.on_channel(name, since, until)


def _starts(file: SourceFile, channel: str) -> tuple[int, int]:
    """Gives the channel's earliest and latest start in the file, which rule most files out."""
    if (key := (_starts, channel)) not in file.derived:
        rows, starts = file.stretches[channel], in_blocks(file.arrays, "starts")
        file.derived[key] = tuple(starts.rows(at, at + 1).item() for at in (rows[0], rows[-1]))
    found: tuple[int, int] = file.derived[key]
    return found


def _joined(parts: Iterable[Facts]) -> Facts:
    """NumPy joins plain bytes many times as fast as it does fields."""
    return np.frombuffer(b"".join(part.tobytes() for part in parts), FACTS)


def _files(sources: Sources) -> Iterable[SourceFile]:
    return cast(Iterable[SourceFile], sources.settled.files.values())
