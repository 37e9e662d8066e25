"""The segments that can be read, by name. Each is opened only when something needs it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

from shotsift.index.format2 import Format2Segment
from shotsift.index.segment import Segment
from shotsift.storage.file_store import FileStore
from shotsift.v1.storage_pb2 import SegmentManifest

T = TypeVar("T")


def open_segment(manifest: SegmentManifest, files: FileStore) -> Segment:
    return (Segment if manifest.format else Format2Segment).sealed(manifest, files)


class SegmentSet(Mapping[str, Segment]):
    """It never changes. The next one takes over all that it knows of the segments that stay."""

    def __init__(self) -> None:
        self.manifests: dict[str, SegmentManifest] = {}
        self.opened: dict[str, Segment] = {}
        self._open: Callable[[SegmentManifest], Segment]
        self._measures: dict[Callable[[SegmentManifest], Any], dict[str, Any]] = {}

    def after(
        self, changes: Mapping[str, SegmentManifest | None], files: FileStore
    ) -> "SegmentSet":
        later = SegmentSet()
        later._open = partial(open_segment, files=files)
        later.manifests, later.opened = self.manifests.copy(), self.opened.copy()
        later._measures = {key: values.copy() for key, values in self._measures.copy().items()}
        every: list[dict[str, Any]] = [later.manifests, later.opened, *later._measures.values()]
        for known in every:
            for name in changes if known else ():
                known.pop(name, None)
        later.manifests |= (news := {n: each for n, each in changes.items() if each is not None})
        for measure, values in later._measures.items():
            values |= _measured(measure, news)
        return later

    def measured(self, measure: Callable[[SegmentManifest], T]) -> Mapping[str, T]:
        """Gives what `measure` says of each manifest, where that is not zero or empty.

        It is called once for each, so pass the same function every time.
        """
        if measure not in self._measures:
            self._measures[measure] = _measured(measure, self.manifests)
        return self._measures[measure]

    @cached_property
    def names(self) -> list[str]:
        """Oldest first."""
        return sorted(self.manifests)

    @cached_property
    def every(self) -> list[Segment]:
        """Opens them all, and gives them in the order of `names`."""
        return [*map(self.__getitem__, self.names)]

    def number_of(self, name: str) -> int:
        return bisect_left(self.names, name)

    def __getitem__(self, name: str) -> Segment:
        if (segment := self.opened.get(name)) is None:
            manifest = self.manifests[name]
            segment = self.opened.setdefault(name, self._open(manifest))
        return segment

    def __contains__(self, name: object) -> bool:
        return name in self.manifests

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.manifests)


def _measured(
    measure: Callable[[SegmentManifest], T], manifests: Mapping[str, SegmentManifest]
) -> dict[str, T]:
    return {name: value for name, each in manifests.items() if (value := measure(each))}
