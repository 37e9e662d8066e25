"""Spares a sequence most of its first shots, which are too weak to lead without rare help.

A chain whose steps all score no more than some bars scores no more than the bars combined. So
where that is too little, a weak first shot matters only just before a *pivot*: a shot that beats a
later step's bar. A sample sets the bars, so it changes the speed but never the answer.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.segment import Segment
from shotsift.query.execute.pruning import SLACK
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.timelines import Timelines, joined
from shotsift.query.parse.language import Node

_SAMPLE_SEGMENTS, _SAMPLE_ROWS = 3, 4000
# First shots that are not weak: at least this share of all, and so many for each hit.
_STRONG_SHARE, _STRONG_FOR_A_HIT = 0.001, 10
# The shares of a step's shots that may be pivots. More would rule too few first shots out.
_PIVOT_SHARES = np.linspace(0, 0.04, 400)
_MOST_PIVOTS, _PIVOT_BYTES = 500_000, 128


class Pivots:
    def __init__(
        self, scorer: Scorer, steps: Sequence[Node], timelines: Timelines, limit: int
    ) -> None:
        self._scorer, self._steps, self._timelines = scorer, steps, timelines
        share = max(_STRONG_SHARE, _STRONG_FOR_A_HIT * limit / scorer.matcher.shard.shots)
        # A first shot is weak if it scores no more than this.
        self.weak_score = float(np.quantile(self._sample(steps[0]), max(1 - share, 0)))

    @memory_scope()
    def firsts(
        self, level: float, combine: np.ufunc, wait: float
    ) -> Iterable[tuple[Segment, Rows]] | None:
        """Gives the rows in which a weak shot may start a chain that scores `level`.

        A step starts within `wait` seconds of the last one's end. None stands for any row.
        """
        bars = np.array([np.quantile(self._sample(s), 1 - _PIVOT_SHARES) for s in self._steps[1:]])
        is_enough = combine(self.weak_score, combine.reduce(bars)) < level - SLACK
        if not is_enough.any():
            return None
        stride = wait + self._timelines.longest_seconds()
        opens, closes, count = [], [], 0
        for number, bar in enumerate(bars[:, is_enough.argmax()].tolist(), 1):
            for segment in self._timelines.segments:
                least = math.nextafter(bar, math.inf)
                if found := self._scorer.score(self._steps[number], segment, least):
                    if (count := count + len(found.scores)) > _MOST_PIVOTS:
                        return None
                    reserve(len(found.scores) * _PIVOT_BYTES, "a sequence", "ask for fewer steps")
                    closes.append(self._timelines.moments(segment, found.places[:, 0, 1])[0])
                    opens.append(closes[-1] - 1j * number * stride)
        if not count:
            return []
        windows = joined(np.sort(np.concatenate(opens)), np.sort(np.concatenate(closes)))
        return self._timelines.starting(*windows)

    def _sample(self, step: Node) -> Doubles:
        segments, scores = self._timelines.segments, [np.zeros(1)]
        for segment in segments[:: math.ceil(len(segments) / _SAMPLE_SEGMENTS)]:
            rows = np.arange(0, segment.table.size, math.ceil(segment.table.size / _SAMPLE_ROWS))
            if found := self._scorer.score(step, segment, -math.inf, rows):
                scores.append(found.scores)
        return np.concatenate(scores)
