"""A snapshot's segments by number: the sealed ones with their late layers, and then the tail."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import overload
from weakref import proxy

from shotsift.index.records import ShotRecord
from shotsift.index.segment import RecordsByRow, Segment
from shotsift.index.segment_set import SegmentSet


class SegmentList(Sequence[Segment]):
    """Only iterating over it opens them all."""

    def __init__(
        self, sealed: SegmentSet, new: Sequence[ShotRecord], late: Mapping[str, RecordsByRow]
    ) -> None:
        self._sealed, self._late = sealed, late
        self.tail = [Segment.held(new)] if new else []
        self.numbers = _Numbers(self)
        self._known: dict[int, Segment] = {}

    def named(self, name: str) -> Segment:
        return self[self._sealed.number_of(name)]

    @overload
    def __getitem__(self, at: int) -> Segment: ...

    @overload
    def __getitem__(self, at: slice) -> list[Segment]: ...

    def __getitem__(self, at: int | slice) -> Segment | list[Segment]:
        if isinstance(at, slice):
            return [*map(self.__getitem__, range(len(self))[at])]
        if (segment := self._known.get(at)) is None:
            at = range(len(self))[at]
            segment = self._known.setdefault(at, self._made(at))
            self.numbers[segment] = at
        return segment

    def __iter__(self) -> Iterator[Segment]:
        return iter(self._every)

    def __len__(self) -> int:
        return len(self._sealed) + len(self.tail)

    @cached_property
    def _every(self) -> list[Segment]:
        every = [*self._sealed.every, *self.tail]
        for number in map(self._sealed.number_of, self._late):
            every[number] = self[number]
        return every

    def _made(self, number: int) -> Segment:
        if number == len(self._sealed):
            return self.tail[0]
        segment = self._sealed[name := self._sealed.names[number]]
        return segment.extended(self._late[name]) if name in self._late else segment


class _Numbers(dict[Segment, int]):
    """Index it with a segment for its number. It holds only those that were asked for."""

    def __init__(self, segments: SegmentList) -> None:
        self._segments = proxy(segments)  # A cycle would keep deleted files mapped.

    def __missing__(self, segment: Segment) -> int:
        self.update(zip(self._segments, range(len(self._segments)), strict=True))
        if segment not in self:
            raise KeyError(segment)
        return self[segment]
