"""A plan at work on one snapshot: with its columns and weights, it scores any shots."""

from collections.abc import Mapping

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.arrays import Doubles
from shotsift.index.layers import Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.fusion import fuse, is_weighted, keywords
from shotsift.query.language import Keyword, Node, steps_of
from shotsift.query.planning import Plan
from shotsift.query.weights import index_weight
from shotsift.v1.query_pb2 import WEIGHTS_COCO, SearchRequest

Raw = Mapping[Keyword, Doubles]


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
        self.columns = {keyword: e.column(snapshot) for keyword, e in plan.evidence.items()}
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

    def read(self, segment: Segment, rows: Places) -> Raw:
        return {keyword: column.read(segment, rows) for keyword, column in self.columns.items()}

    def scaled(self, raw: Raw) -> Raw:
        return {keyword: self.columns[keyword].scaled(scores) for keyword, scores in raw.items()}

    def fused(self, scaled: Raw, step: Node | None = None) -> Doubles:
        return fuse(step or self.root, scaled, self.weights, self.fusion)
