"""Makes the cases for shots that a search or an airtime count has found."""

from collections.abc import Sequence

from shotsift.index.snapshot import Place, by_segment
from shotsift.models.spec import LOOK_FROM_CONFIDENCE
from shotsift.query.execute.matcher import Matcher
from shotsift.query.look.questions import Case, Questions
from shotsift.query.parse.language import Keyword, steps_of


def cases_of(matcher: Matcher, chains: Sequence[Sequence[Place]]) -> list[Case]:
    """Each chain has a shot for each step of the query, so only a sequence's has several."""
    plan, firsts = matcher.plan, [dict[Keyword, float]() for _ in chains]
    for number, step in enumerate(steps_of(matcher.root)):
        for segment, positions, rows in by_segment([chain[number] for chain in chains]):
            raw = matcher.read(segment, rows, step)
            for keyword, some in plan.confidences(raw, segment.frame_counts[rows]).items():
                for at, value in zip(positions, some, strict=True):
                    firsts[at][keyword] = float(value)
    questions = Questions(plan, matcher.shard.snapshot)
    least = min(matcher.least_confidence or 1, LOOK_FROM_CONFIDENCE)
    return [
        Case(questions, [segment.table.facts(row)[1:3] for segment, row in chain], first, least)
        for chain, first in zip(chains, firsts, strict=True)
    ]
