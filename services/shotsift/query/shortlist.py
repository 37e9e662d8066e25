"""Narrows down the rows that a search has to score exactly."""

from collections.abc import Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Bools, Rows
from shotsift.index.layers import EVERY
from shotsift.index.segment import Layer, Segment
from shotsift.query.evidence import ConceptEvidence
from shotsift.query.fusion import keywords
from shotsift.query.language import Keyword, conjuncts_of
from shotsift.query.nearest import LEAST_SHOTS, united
from shotsift.query.scoring import Scoring

# None allows a whole segment.
Allowed = Mapping[Segment, Bools | None]

_NONE = np.zeros(0, np.int64)


def candidate_count(scoring: Scoring, depth: int) -> int:
    """How many of its best each vector, and the concepts together, put forward."""
    # The best shot for several terms together need not be among the very best for any.
    return (2000 + 10 * depth) * (1 if len(scoring.columns) == 1 else 3)


def said_rows(scoring: Scoring, allowed: Allowed) -> dict[Segment, Rows]:
    """If the query demands some words, the shots that have them."""
    for operand in conjuncts_of(scoring.root):
        if isinstance(operand, Keyword) and operand.is_said:
            read = scoring.columns[operand].read
            return {s: np.flatnonzero(read(s, EVERY)) for s in allowed if _is_whole(scoring, s)}
    return {}


def near_rows(
    scoring: Scoring, allowed: Allowed, depth: int, by_concepts: Mapping[Segment, Rows]
) -> dict[Segment, Rows]:
    """For the segments that have a faiss index: each vector's candidates, and the concepts'."""
    columns = ((scoring.columns[k], negated) for k, negated in keywords(scoring.root))
    vectors = [column.near for column, negated in columns if column.near and not negated]
    shots = sum(s.table.size if mask is None else mask.sum() for s, mask in allowed.items())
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
    if shots < LEAST_SHOTS:
        return {
            s: np.flatnonzero(m)
            for s, m in allowed.items()
            if m is not None and _is_whole(scoring, s)
        }
    lists = [near.best(allowed, candidate_count(scoring, depth)) for near in vectors]
    found = united([*lists, by_concepts])
    indexed = [column.near.segments for column in scoring.columns.values() if column.near]
    return {
        segment: found.get(segment, _NONE)
        for segment in allowed
        if all(segment in some for some in indexed) and _is_whole(scoring, segment)
    }


def _is_whole(scoring: Scoring, segment: Segment) -> bool:
    """Whether all its shots have every score, so that they count as covered without a look."""
    for keyword, evidence in scoring.plan.evidence.items():
        layers: Sequence[Layer] = segment.embeddings
        if isinstance(evidence, ConceptEvidence):
            layers = [
                layer for bank in evidence.positions for layer in segment.scores.get(bank, ())
            ]
        if not (keyword.is_said or any(len(layer.rows) == segment.table.size for layer in layers)):
            return False
    return True
