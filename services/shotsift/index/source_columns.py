"""The channel and air time of each source of a table, kept from one snapshot to the next."""

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary, ref

import numpy as np

from shotsift.index.source_facts import FACTS, Facts
from shotsift.index.source_file import SourceFile
from shotsift.index.table import ShotTable

_NAMES = "hash", "origin", "channel", "dated", "live", "has_no_sound", "late_text"
COLUMNS = np.dtype([(name, FACTS[name]) for name in _NAMES], align=True)


class _Known:
    """It takes in only the files that it has not met, so a new one costs only its own size."""

    def __init__(self, table: ShotTable) -> None:
        self.lock = threading.Lock()
        self.columns: Facts = np.zeros(len(table.rows_by_source), COLUMNS)
        # By each file's name, how many of its rows were stale.
        self.stale: dict[str, int] = {}
        self.basis: ref[object] | None = None

    def update(self, table: ShotTable, files: Sequence[SourceFile], recent: Facts) -> None:
        found, positions = table.join(recent["hash"])
        news = [(table.among_kept(positions), recent[found])]
        stale = {file.manifest.files[0]: len(file.stale) for file in files}
        for file, (name, count) in zip(files, stale.items(), strict=True):
            # Fewer stale rows than before mean that this snapshot is an older one.
            if self.stale.get(name, np.inf) > count:
                own, rows = table.sources.index.match(file.content.by_name)
                is_kept = file.kept[rows] & table.keeps(own)
                news.append((table.among_kept(own[is_kept]), file.facts(rows[is_kept])))
        columns = self.columns
        for places, facts in news:
            if any((columns[name][places] != facts[name]).any() for name in _NAMES):
                columns = columns.copy() if columns is self.columns else columns
                for name in _NAMES:
                    columns[name][places] = facts[name]
        self.columns, self.stale = columns, stale


_known: WeakKeyDictionary[ShotTable, _Known] = WeakKeyDictionary()


def columns_of(
    table: ShotTable, files: Sequence[SourceFile], recent: Facts, basis: object
) -> Facts:
    """`basis` stands for both `files` and `recent`."""
    known = _known.get(table) or _known.setdefault(table, _Known(table))
    with known.lock:
        if known.basis is None or known.basis() is not basis:
            known.update(table, files, recent)
            known.basis = ref(basis)
        return known.columns
