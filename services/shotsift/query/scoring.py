"""A plan at work on one snapshot: with its columns and weights, it scores any shots."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.memory import reserve
from shotsift.index.layers import Places
from shotsift.index.segment import Layer, Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.evidence import ConceptEvidence, VectorEvidence
from shotsift.query.fusion import fuse, is_weighted, keywords
from shotsift.query.language import Keyword, Node, steps_of
from shotsift.query.parallel import shared_map
from shotsift.query.planning import Plan
from shotsift.query.vectors import Vectors
from shotsift.query.weights import index_weight
from shotsift.v1.query_pb2 import WEIGHTS_COCO, SearchRequest

Raw = Mapping[Keyword, Doubles]

# A score is held raw, scaled and as a confidence.
_SCORE_BYTES = 24
# About what merging gives a segment.
_SEGMENT_SHOTS = 2**14
# What the compiled loop keeps of each keyword in each segment.
_COLUMN_BYTES = 128


class Scoring:
    """Sets the weights of the plan's terms."""

    def __init__(
        self,
        plan: Plan,
        request: SearchRequest,
        snapshot: Snapshot,
        idf: IdfTable,
    ) -> None:
        assert plan.root is not None
        self.plan, self.root, self.fusion = plan, plan.root, request.fusion
        at_once = min(snapshot.shots, _SEGMENT_SHOTS) * _SCORE_BYTES
        self._reserve(at_once + len(snapshot.segments) * _COLUMN_BYTES)
        vectors = {k: e for k, e in plan.evidence.items() if isinstance(e, VectorEvidence)}
        self._vectors = Vectors([*vectors.values()], snapshot) if vectors else None
        self._by_vector = [*vectors]
        of_vectors = iter(self._vectors.columns if self._vectors else ())
        self.columns = {
            keyword: next(of_vectors) if isinstance(e, VectorEvidence) else e.column(snapshot)
            for keyword, e in plan.evidence.items()
        }
        self.weights: dict[Keyword, float] = {}
        for step in steps_of(self.root):
            for keyword, negated in keywords(step):
                column = self.columns[keyword]
                if not is_weighted(step, self.fusion) or keyword.is_said:
                    weight = 1.0
                elif keyword in plan.shares:
                    weight = plan.shares[keyword] * sum(self.weights.values())
                elif request.weights == WEIGHTS_COCO:
                    weight = idf.weight(keyword.text)
                else:
                    weight = index_weight(column.scaled(np.array(column.mean)).item(), negated)
                self.weights[keyword] = weight
        for term, weight in zip(plan.response.terms, self.weights.values(), strict=True):
            term.weight = weight

    @property
    def has_captions(self) -> bool:
        return any(keyword.is_said for keyword in self.columns)

    @property
    def has_vectors(self) -> bool:
        return self._vectors is not None

    def covers(self, segment: Segment) -> bool:
        """Whether it is plain, without a look at any shot, that all have every score."""
        size = segment.table.size
        return all(any(x.size == size for x in some) for some in self._layers(segment))

    def known(self, segment: Segment) -> Bools:
        """Which shots have every score."""
        known = np.ones(segment.table.size, np.bool_)
        for layers in self._layers(segment):
            known &= segment.rows_in(layers)
        return known

    def read(self, segment: Segment, rows: Places, step: Node | None = None) -> Raw:
        wanted = [keyword for keyword, _ in keywords(step)] if step else self.columns
        raw: Raw = {}
        if self._vectors and any(keyword in self._by_vector for keyword in wanted):
            raw = dict(zip(self._by_vector, self._vectors.read(segment, rows), strict=True))
        return {k: raw[k] if k in raw else self.columns[k].read(segment, rows) for k in wanted}

    def read_all(self, parts: Sequence[tuple[Segment, Rows]]) -> Raw:
        """One part after another. Only embeddings take long enough to be worth sharing out."""
        self._reserve(sum(len(rows) for _, rows in parts) * _SCORE_BYTES)
        found = [*(shared_map if self._vectors else map)(lambda part: self.read(*part), parts)]
        return {k: np.concatenate([np.zeros(0), *(raw[k] for raw in found)]) for k in self.columns}

    def scaled(self, raw: Raw) -> Raw:
        return {keyword: self.columns[keyword].scaled(scores) for keyword, scores in raw.items()}

    def fused(self, scaled: Raw, step: Node | None = None) -> Doubles:
        return fuse(step or self.root, scaled, self.weights, self.fusion)

    def _reserve(self, bytes_a_keyword: int) -> None:
        count = len(self.plan.evidence)
        advice = "ask for fewer keywords or hits"
        reserve(count * bytes_a_keyword, f"the scores of {count} keywords", advice)

    def _layers(self, segment: Segment) -> Iterator[Sequence[Layer]]:
        """Those that each keyword is read from. Captions need none."""
        for keyword, evidence in self.plan.evidence.items():
            if isinstance(evidence, ConceptEvidence):
                yield [x for bank in evidence.positions for x in segment.scores.get(bank, ())]
            elif not keyword.is_said:
                yield segment.embeddings
