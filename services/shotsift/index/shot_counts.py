"""Counts of shots by source and by channel. Files have summed those of the settled sources."""

from collections import Counter
from collections.abc import Container, Iterable
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.records import ShotRecord
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment_lookup import count_shots
from shotsift.index.source_facts import FACTS, Facts, channel_name
from shotsift.index.source_list import SourceList
from shotsift.index.sources import Sources


class ShotCounts:
    """Indexing it with a source's id gives that source's count. Shots set aside do not count."""

    def __init__(self, sources: Sources, sealed: SealedSegments, new: Iterable[ShotRecord]) -> None:
        self._sources, self._sealed = sources, sealed
        self._new = Counter(record.shot.source_id for record in new)

    def __getitem__(self, source_id: str) -> int:
        return self._new[source_id] + sum(map(len, self._sealed.lookup.rows_of(source_id).values()))

    def sealed_in(self, sources: SourceList) -> Rows:
        shots: Rows = sources.facts["shots"].astype(np.int64)
        asked = np.flatnonzero(~sources.is_settled | bool(self._sealed.set_aside))
        shots[asked] = self._sealed.lookup.count_shots(sources.facts["hash"][asked])
        return shots

    def by_channel(self, *, only_live: bool = False) -> Counter[str]:
        channels = self._sources.channels.items()
        counts = Counter({n: each.live_shots if only_live else each.shots for n, each in channels})
        recent, aside = self._sources.lookups.facts, self._settled_aside
        for facts, shots in (recent, self._recent_shots), (aside[0], -aside[1]):
            totals = np.bincount(facts["channel"], shots * facts["live"] if only_live else shots)
            for code in np.flatnonzero(totals).tolist():
                counts[channel_name(code)] += int(totals[code])
        for source_id, count in self._new.items():
            if (source := self._sources[source_id]).address or not only_live:
                counts[source.channel] += count
        return +counts

    def partial_files(self, salvaged: Container[str]) -> int:
        """Counts the files that lack shots or are `salvaged`, which a settled one never is."""
        recent, aside = self._sources.lookups.listed, self._settled_aside[0]
        return (
            sum(each.partial for each in self._sources.channels.values())
            + int(np.count_nonzero(~aside["live"] & ~aside["partial"]))
            + sum(
                not source.HasField("total_shots")
                or shots + self._new[source.source_id] < source.total_shots
                or source.source_id in salvaged
                for source, shots in zip(recent, self._recent_shots.tolist(), strict=True)
                if not source.address
            )
        )

    @cached_property
    def _recent_shots(self) -> Rows:
        """The sealed shots of each recent source. Most writes leave both as they were."""
        hashes = self._sources.lookups.facts["hash"]
        known: tuple[Rows, Rows] | None = self._sealed.derived.get(ShotCounts)
        if known is None or not np.array_equal(known[0], hashes):
            known = self._sealed.derived[ShotCounts] = (
                hashes,
                self._sealed.lookup.count_shots(hashes),
            )
        return known[1]

    @cached_property
    def _settled_aside(self) -> tuple[Facts, Rows]:
        """The settled sources that have shots set aside, and how many each has."""
        tables = self._sealed.tables_aside.values()
        if not tables:
            return np.zeros(0, FACTS), np.zeros(0, np.int64)
        hashes = np.concatenate([table.source_hashes for table in tables])
        facts = self._sources.facts_of(np.unique(hashes))
        facts = facts[facts["shots"] > 0]
        return facts, count_shots(tables, facts["hash"])
