"""Collects every match among a few shots, with its confidence, as standing queries need."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.masks import as_rows
from shotsift.index.segment import Segment
from shotsift.query.execute.matcher import Matcher
from shotsift.query.parse.language import Keyword
from shotsift.query.terms.protocol import Memo, Shard

# A segment, some of its rows, and their confidences. It is NaN while a bank's scores are awaited.
Matches = Sequence[tuple[Segment, Rows, Doubles]]


class MatchCollector:
    """Serves all the matchers of one shard, and reads once each term that they share."""

    def __init__(self, shard: Shard) -> None:
        self._rows = {s: s.listed(as_rows(mask)) for s, mask in shard.allowed.items()}
        self._memos: dict[Segment, Memo] = {segment: {} for segment in shard.allowed}

    def collect(self, source: Matcher, segments: Sequence[Segment]) -> Matches:
        found = []
        for segment in segments:
            rows, memo = self._rows[segment], self._memos[segment]
            for keyword, reader in source.readers.items():
                if reader not in memo:
                    raw = reader.read(segment, rows, memo)
                    counts = segment.frame_counts[rows]
                    memo[reader] = source.plan.confidences({keyword: raw}, counts)[keyword]
            own = {keyword: memo[reader] for keyword, reader in source.readers.items()}
            sure = source.plan.combine(
                {k: source.with_unknown_filled(k, some) for k, some in own.items()}
            )
            if not sure.max() < source.least_confidence:
                kept = source.is_match(sure) | np.isnan(sure)
                found.append((segment, rows[kept], sure[kept]))
        return found

    def term_confidences(
        self, source: Matcher, segment: Segment, rows: Rows
    ) -> dict[Keyword, Doubles]:
        """Gives those of rows that `collect` gave. An unknown one is NaN."""
        at, memo = self._rows[segment].searchsorted(rows), self._memos[segment]
        return {keyword: memo[reader][at] for keyword, reader in source.readers.items()}

    def merge(self, partials: Sequence[Matches]) -> Matches:
        return [*chain.from_iterable(partials)]
