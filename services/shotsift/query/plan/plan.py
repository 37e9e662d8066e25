"""A request as a formula over terms. It holds nothing that changes as the index grows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shotsift.core.arrays import Bytes, Doubles
from shotsift.index.records import ShotKey
from shotsift.query.parse.language import And, Keyword, Node, flattened
from shotsift.query.plan.fusion import confidence
from shotsift.query.terms.protocol import Term
from shotsift.v1 import query_pb2 as pb


@dataclass
class Plan:
    # It has the interpretation, the terms as answers describe them, and the notes.
    response: pb.SearchResponse = field(default_factory=pb.SearchResponse)
    # None if nothing can match.
    root: Node | None = None
    # The root without the examples that only refine it.
    asked: Node | None = None
    # In the order of the query.
    terms: dict[Keyword, Term] = field(default_factory=dict)
    # The weight of the examples, as a multiple of the other terms' total.
    shares: dict[Keyword, float] = field(default_factory=dict)
    # Picture keywords that stand in for a name. Their scores are halved, so that text comes first.
    stand_ins: set[Keyword] = field(default_factory=set)
    marked_wrong: list[ShotKey] = field(default_factory=list)

    def add(self, keyword: Keyword, term: Term, described: pb.Term) -> None:
        self.terms[keyword] = term
        self.response.terms.append(described)

    def join(self, keyword: Keyword, share: float) -> None:
        """Adds the keyword to the root with `and`."""
        self.root = flattened(And, [node for node in (self.root, keyword) if node])
        if self.root is not keyword:
            self.shares[keyword] = share

    def confidences(
        self, raw: Mapping[Keyword, Doubles], frame_counts: Bytes
    ) -> dict[Keyword, Doubles]:
        """Gives some terms' confidences, in shots that have so many frames."""
        terms = self.terms
        return {k: terms[k].confidence_in(v, frame_counts) for k, v in raw.items()}

    def combine(self, confidences: Mapping[Keyword, Doubles], step: Node | None = None) -> Doubles:
        """Gives the confidence in the whole request, or in one step of a sequence."""
        node = step or self.asked
        assert node is not None
        return confidence(node, confidences)
