"""Works out what each shard gets of one old shard."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from shotsift.core.sharding import shard_of_source
from shotsift.index.records import Range
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index


class Shares:
    """The shard must be closed to writers, so that every run comes to the same shares."""

    def __init__(self, index: Index, shard: int, shards: int) -> None:
        self.index = index
        self.shard = shard
        self.snapshot: Snapshot = index.snapshot()
        targets = ((i, shard_of_source(s, shards)) for i, s in self.snapshot.sources.items())
        # The new shard of each source that leaves.
        self.moved = {source_id: target for source_id, target in targets if target != shard}

    def grouped(self, source_ids: Iterable[str]) -> dict[int, set[str]]:
        groups = defaultdict(set)
        for source_id in source_ids:
            groups[self.moved.get(source_id, self.shard)].add(source_id)
        return groups

    @cached_property
    def ranges(self) -> Mapping[int, Mapping[str, Range]]:
        """Each shard's part of the running ranges. Together, they are exactly the old ones."""
        parts: dict[str, dict[int, Range]] = defaultdict(dict)
        for segment in self.snapshot.segments:
            for shard, source_ids in self.grouped(segment.table.rows_by_source).items():
                rows = np.flatnonzero(segment.table.rows_of_sources(source_ids))
                for bank, layers in segment.scores.items():
                    for layer in layers:
                        if isinstance(places := segment.find(layer, rows)[1], slice) or len(places):
                            parts[bank][shard] = layer.range(places) | parts[bank].get(shard)
        ranges: dict[int, dict[str, Range]] = defaultdict(dict)
        for bank, whole in self.snapshot.ranges.items():
            for shard, part in _adding_up(parts[bank], whole).items():
                ranges[shard][bank] = part
        return ranges


def _adding_up(parts: Mapping[int, Range], whole: Range) -> dict[int, Range]:
    """The parts come from rounded scores and the whole did not, so the largest makes up for it."""
    if not parts:
        return {}
    largest = max(parts, key=lambda shard: parts[shard].shots)
    others = {
        shard: Range(
            part.minimum.clip(whole.minimum, whole.maximum),
            part.maximum.clip(whole.minimum, whole.maximum),
            part.total,
            part.shots,
        )
        for shard, part in parts.items()
        if shard != largest
    }
    total = whole.total - sum(part.total for part in others.values())
    return others | {largest: Range(whole.minimum, whole.maximum, total, parts[largest].shots)}
