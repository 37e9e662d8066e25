"""Makes the cases for shots that a search or an airtime count has found."""

from collections.abc import Iterable, Sequence

from shotsift.index.shot_refs import key_of, ref_of
from shotsift.index.snapshot import Place, by_segment
from shotsift.models.spec import LOOK_FROM_CONFIDENCE
from shotsift.query.execute.matcher import Matcher
from shotsift.query.look.questions import Case, Questions
from shotsift.query.parse.language import Keyword, steps_of
from shotsift.v1.shards_pb2 import Chain


def chains_of(matcher: Matcher, chains: Sequence[Sequence[Place]]) -> list[Chain]:
    """Each chain has a shot for each step of the query, so only a sequence's has several."""
    plan, firsts = matcher.plan, [dict[Keyword, float]() for _ in chains]
    for number, step in enumerate(steps_of(matcher.root)):
        for segment, positions, rows in by_segment([chain[number] for chain in chains]):
            raw = matcher.read(segment, rows, step)
            for keyword, some in plan.confidences(raw, segment.frame_counts[rows]).items():
                for at, value in zip(positions, some, strict=True):
                    firsts[at][keyword] = float(value)
    return [
        Chain(
            shots=[ref_of(segment.table.facts(row)[1:3]) for segment, row in chain],
            confidences=[first[keyword] for keyword in plan.terms],
        )
        for chain, first in zip(chains, firsts, strict=True)
    ]


def cases_of(chains: Iterable[Chain], questions: Questions, least_confidence: float) -> list[Case]:
    least, terms = min(least_confidence or 1, LOOK_FROM_CONFIDENCE), questions.plan.terms
    return [
        Case(
            questions, [*map(key_of, c.shots)], dict(zip(terms, c.confidences, strict=True)), least
        )
        for c in chains
    ]
