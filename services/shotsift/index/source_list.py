"""Some sources with their facts. It parses a settled source only when that is asked for."""

from collections.abc import Iterator, Sequence
from typing import overload

import numpy as np

from shotsift.core.arrays import Bools, Rows
from shotsift.index.source_facts import Facts
from shotsift.index.source_file import SourceFile
from shotsift.v1.records_pb2 import Source

# A file, or the sources that are in the catalog.
Holder = SourceFile | Sequence[Source]


class SourceList(Sequence[Source]):
    def __init__(self, facts: Facts, holders: Sequence[Holder], places: Rows) -> None:
        """`places` has each source's holder and row: (sources, 2)."""
        self.facts, self._holders, self._places = facts, holders, places

    @classmethod
    def joined(cls, parts: Sequence[tuple[Holder, Rows, Facts]]) -> "SourceList":
        """Orders them by air time. Of two that start together, the longer is first."""
        holders, rows, some = zip(*parts, strict=True)
        facts = np.concatenate([own.view(f"V{own.itemsize}") for own in some]).view(some[0].dtype)
        numbers = np.repeat(np.arange(len(parts)), [*map(len, rows)])
        whole = cls(facts, holders, np.column_stack([numbers, np.concatenate(rows)]))
        return whole.taken(np.lexsort((facts["hash"], -facts["seconds"], facts["start"])))

    def taken(self, some: Rows | Bools | slice) -> "SourceList":
        # NumPy copies plain bytes several times as fast as it does fields.
        facts = self.facts.view(f"V{self.facts.itemsize}")[some].view(self.facts.dtype)
        return SourceList(facts, self._holders, self._places[some])

    @property
    def is_settled(self) -> Bools:
        return np.array([isinstance(h, SourceFile) for h in self._holders])[self._places[:, 0]]

    def source_id(self, at: int) -> str:
        number, row = self._places[at].tolist()
        holder: Holder = self._holders[number]
        return holder.name(row) if isinstance(holder, SourceFile) else holder[row].source_id

    def ids(self) -> list[str]:
        return [*map(self.source_id, range(len(self)))]

    @overload
    def __getitem__(self, at: int) -> Source: ...

    @overload
    def __getitem__(self, at: slice) -> "SourceList": ...

    def __getitem__(self, at: int | slice) -> "Source | SourceList":
        if isinstance(at, slice):
            return self.taken(at)
        number, row = self._places[at].tolist()
        holder: Holder = self._holders[number]
        return holder.value(row) if isinstance(holder, SourceFile) else holder[row]

    def __iter__(self) -> Iterator[Source]:
        """It keeps none that it parses, as there may be very many."""
        for number, row in zip(*self._places.T.tolist(), strict=True):
            holder: Holder = self._holders[number]
            if isinstance(holder, SourceFile):
                yield Source.FromString(holder.content.values.get(row))
            else:
                yield holder[row]

    def __len__(self) -> int:
        return len(self.facts)
