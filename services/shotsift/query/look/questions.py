"""Decides what to ask about a shot, and what the answers do to its confidence.

Each term is asked about by itself, and the query's formula then combines the new confidences.
So the model never has to understand `and`, `or` or `not`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.concepts.methods import TRAINED, kind_of
from shotsift.core.limits import MAX_LOOK_TERMS
from shotsift.index.records import ShotKey
from shotsift.index.snapshot import Snapshot
from shotsift.models import spec
from shotsift.query.parse.language import And, Keyword, Node, Or, keywords, steps_of
from shotsift.query.plan import fusion
from shotsift.query.plan.plan import Plan
from shotsift.v1 import query_pb2 as pb

UNASKABLE = (
    "the model cannot be asked about trained concepts or examples, nor about more than "
    f"{MAX_LOOK_TERMS} terms"
)
_SUREST = 1 - 1e-9


def confidence_after_look(first_confidence: float, look_log_odds: float) -> float:
    """Combines a term's first confidence with the model's logit of yes less that of no."""
    first = min(max(first_confidence, 1 - _SUREST), _SUREST)
    log_odds = (
        spec.LOOK_FIRST_WEIGHT * math.log(first / (1 - first))
        + spec.LOOK_WEIGHT * look_log_odds
        + spec.LOOK_BIAS
    )
    return (1 + math.tanh(log_odds / 2)) / 2


@dataclass(frozen=True)
class View:
    """One look: the texts to ask about, on the shot's frame that best fits the `sought` ones."""

    shot: ShotKey
    texts: tuple[str, ...]
    sought: tuple[str, ...]


# A view's answers, one for each of its texts.
Answers = Sequence[pb.LookAnswer]


class Questions:
    """Knows which of a plan's terms the model can be asked about."""

    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        self.plan = plan
        trained = {bank.name for bank in snapshot.banks.values() if kind_of(bank) == TRAINED}
        # The name of a trained concept may mean nothing to the model, and examples have none.
        self.askable = [
            keyword
            for (keyword, term), told in zip(plan.terms.items(), plan.response.terms, strict=False)
            if not (term.is_exact or told.route == pb.ROUTE_EXAMPLES or told.bank in trained)
        ]
        self.negated = {k for k, is_not in (keywords(plan.asked) if plan.asked else ()) if is_not}


class Case:
    """A shot to check against a query. A sequence has a shot for each step."""

    def __init__(
        self,
        questions: Questions,
        shots: Sequence[ShotKey],
        first: Mapping[Keyword, float],
        look_from: float,
    ) -> None:
        """`first` has each term's confidence. An alternative under `look_from` gets no look."""
        assert questions.plan.asked is not None
        self._questions, self._plan, self._look_from = questions, questions.plan, look_from
        self._first = {keyword: np.array(value) for keyword, value in first.items()}
        self.first_confidence = float(self._plan.combine(self._first))
        self._asked: list[list[Keyword]] = []
        views, room, needed = [], MAX_LOOK_TERMS, 0
        for shot, step in zip(shots, steps_of(questions.plan.asked), strict=True):
            for group in self._groups(step):
                needed += len(group)
                askable = (keyword for keyword in group if keyword in questions.askable)
                if asked := sorted(askable, key=questions.negated.__contains__)[:room]:
                    sought = [k for k in asked if k not in questions.negated] or asked
                    views.append(View(shot, _texts(asked), _texts(sought)))
                    self._asked.append(asked)
                    room -= len(asked)
        self.views = tuple(views)
        self._needs_look, self._is_whole = bool(needed), needed == MAX_LOOK_TERMS - room

    def without_look(self) -> pb.SecondLook:
        outcome = pb.LOOK_UNCHECKED if self._needs_look else pb.LOOK_NOT_NEEDED
        return pb.SecondLook(outcome=outcome, first_confidence=self.first_confidence)

    def settle(self, answers: Sequence[Answers]) -> tuple[float, pb.SecondLook]:
        """Gives the new confidence and its record, from the answers for each of `views`."""
        look, after = self.without_look(), dict(self._first)
        for asked, some in zip(self._asked, answers, strict=True):
            for keyword, answer in zip(asked, some, strict=True):
                first = float(after[keyword])
                second = confidence_after_look(first, answer.log_odds)
                # What this frame lacks, another frame of the shot may still show.
                is_negated = keyword in self._questions.negated
                after[keyword] = np.array(max(first, second) if is_negated else second)
                look.answers.append(answer)
                look.answers[-1].first_confidence = first
        if self._needs_look and self._is_whole:
            look.outcome = pb.LOOK_CHECKED
        return float(self._plan.combine(after)), look

    def _groups(self, node: Node) -> list[list[Keyword]]:
        """Gives the picture terms that bear on the match, in groups that share a frame.

        In `(dog or cat) and sofa`, the likelier animal shares the sofa's frame. The other gets a
        frame of its own, if it is likely enough to make the match by itself.
        """
        if isinstance(node, And):
            parts = [self._groups(operand) for operand in node.operands]
            shared = [keyword for part in parts for keyword in part[0]]
            return [shared, *(group for part in parts for group in part[1:])]
        if isinstance(node, Or):
            sure = {part: float(fusion.confidence(part, self._first)) for part in node.operands}
            best, *others = sorted(sure, key=lambda part: -sure[part])
            likely = [part for part in others if sure[part] >= self._look_from and sure[part]]
            # Only words that were said are certain, and they settle it.
            chosen = [best] if sure[best] == 1 else [best, *likely]
            return [group for part in chosen for group in self._groups(part)]
        return [[k for k, _ in keywords(node) if not self._plan.terms[k].is_exact]]


def _texts(some: Sequence[Keyword]) -> tuple[str, ...]:
    return tuple(keyword.text for keyword in some)
