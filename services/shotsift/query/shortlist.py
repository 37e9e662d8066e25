"""Narrows down the rows that a search has to score exactly."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.memory import reserve
from shotsift.index.segment import Segment
from shotsift.query.filters import Allowed, count_allowed
from shotsift.query.fusion import keywords
from shotsift.query.language import Keyword, conjuncts_of
from shotsift.query.nearest import FEWER_PHRASES, LEAST_SHOTS, united
from shotsift.query.scoring import Scoring

_NONE = np.zeros(0, np.int64)


def candidate_count(scoring: Scoring, depth: int, shots: int, terms: Iterable[Keyword]) -> int:
    """How many of its best among `shots` a vector, or the concepts together, put forward."""
    # The more shots there are, the more of them lie within the estimates' error of the best.
    count = (2000 + 10 * depth) * math.sqrt(max(1, shots / 1e6))
    if len(scoring.columns) == 1:
        return round(count)
    # The best shot for several terms together need not be among the very best for any. A term
    # that weighs little beside the heaviest has little say in which it is.
    share = sum(map(scoring.weights.__getitem__, terms)) / max(scoring.weights.values())
    return round(count * min(max(3 * share, 1), 3))


def near_rows(
    scoring: Scoring, allowed: Allowed, depth: int, by_concepts: Mapping[Segment, Rows]
) -> dict[Segment, Rows]:
    """For the segments that have a faiss index: each vector's candidates, and the concepts'."""
    columns = ((k, scoring.columns[k]) for k, negated in keywords(scoring.root) if not negated)
    vectors = {keyword: column.near for keyword, column in columns if column.near}
    # Under an `or`, a shot can win by being far from a vector, and those are not put forward.
    operands = conjuncts_of(scoring.root)
    groups = (node for node in operands if not isinstance(getattr(node, "operand", node), Keyword))
    wins_by_distance = any(
        negated and scoring.columns[keyword].near
        for group in groups
        for keyword, negated in keywords(group)
    )
    if wins_by_distance or not (vectors or by_concepts):
        return {}
    if (shots := count_allowed(allowed)) < LEAST_SHOTS:
        return {
            s: np.flatnonzero(m) for s, m in allowed.items() if m is not None and scoring.covers(s)
        }
    counts = {keyword: candidate_count(scoring, depth, shots, [keyword]) for keyword in vectors}
    reserve(8 * sum(counts.values()), f"the candidates for {len(counts)} phrases", FEWER_PHRASES)
    lists = [near.best(allowed, counts[keyword]) for keyword, near in vectors.items()]
    found = united([*lists, by_concepts])
    indexed = [column.near.segments for column in scoring.columns.values() if column.near]
    return {
        segment: found.get(segment, _NONE)
        for segment in allowed
        if all(segment in some for some in indexed) and scoring.covers(segment)
    }
