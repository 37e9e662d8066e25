"""Rules shots out by comparing their stored codes, which costs far less than scoring them.

A mask is over a whole segment, and is None where nothing can be ruled out.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np

from shotsift.core.arrays import Bools, Doubles
from shotsift.index.layers import EVERY, Places, Test
from shotsift.index.segment import Segment
from shotsift.query.fusion import ceiling, has_and, is_additive, weighted_operands
from shotsift.query.language import And, Keyword, Node, Not
from shotsift.query.scoring import Scoring

# Covers the rounding of a bound.
SLACK = 1e-9


def reaches(confidence: Doubles, least: float) -> Bools:
    """Captions can rule a shot out at any level."""
    return (confidence >= least) & (confidence > 0)


def may_be_sure(scoring: Scoring, segment: Segment, step: Node, least: float) -> Bools | None:
    plan = scoring.plan
    node = plan.asked if step is scoring.root else step
    assert node is not None
    if blended := plan.blended(node):
        # Even a certain sentence raises its keywords' confidence only so far.
        node, least = blended[0], least ** (1 + plan.shares[blended[1]]) * (1 - SLACK)

    def where(keyword: Keyword, test: Test) -> Bools | None:
        confidence = plan.evidence[keyword].confidence
        return scoring.columns[keyword].where(segment, lambda raw: test(confidence(raw)))

    return _passing(node, where, partial(reaches, least=least))


def may_score(scoring: Scoring, segment: Segment, step: Node, least: float) -> Bools | None:
    """Each operand of the step's `and` must be enough with all the others at their best."""
    if least <= 0:
        return None

    def where(keyword: Keyword, test: Test) -> Bools | None:
        column = scoring.columns[keyword]
        return column.where(segment, lambda raw: test(column.scaled(raw)))

    def enough(operand: Node, weight: float) -> Bools | None:
        if is_additive(scoring.fusion):
            bar = 1 - (ceiling(step, scoring.weights, scoring.fusion) - least + SLACK) / weight
        else:
            bar = (least * (1 - SLACK)) ** (1 / weight) * (1 - SLACK)
        return _passing(operand, where, lambda scores: scores >= bar)

    operands = weighted_operands(step, scoring.weights)
    return in_all(enough(node, weight) for node, weight in operands if not has_and(node))


def matches(scoring: Scoring, segment: Segment, least: float) -> tuple[Bools | None, Bools]:
    """Which shots can be judged, with None for all, and exactly which match."""
    plan = scoring.plan
    if not scoring.covers(segment):
        confidence = plan.confidence(scoring.read(segment, EVERY))
        return ~np.isnan(confidence), reaches(confidence, least)
    mask = may_be_sure(scoring, segment, scoring.root, least)
    if mask is not None and not scoring.has_vectors:
        return None, mask
    some, matched = as_rows(mask), np.zeros(segment.table.size, np.bool_)
    matched[some] = reaches(plan.confidence(scoring.read(segment, some)), least)
    return None, matched


def in_all(masks: Iterable[Bools | None]) -> Bools | None:
    known = [mask for mask in masks if mask is not None]
    return reduce(np.logical_and, known) if known else None


def in_any(masks: Iterable[Bools | None]) -> Bools | None:
    every = list(masks)
    known = [mask for mask in every if mask is not None]
    return reduce(np.logical_or, known) if len(known) == len(every) else None


def as_rows(mask: Bools | None) -> Places:
    return EVERY if mask is None else mask.nonzero()[0]


def _passing(
    node: Node, where: Callable[[Keyword, Test], Bools | None], test: Test, *, rising: bool = True
) -> Bools | None:
    """Where `and` is the minimum. A `rising` test passes high values, and any other low ones."""
    if isinstance(node, Keyword):
        return where(node, test)
    if isinstance(node, Not):
        return _passing(node.operand, where, lambda values: test(1 - values), rising=not rising)
    parts = (_passing(operand, where, test, rising=rising) for operand in node.operands)
    return in_all(parts) if isinstance(node, And) == rising else in_any(parts)
