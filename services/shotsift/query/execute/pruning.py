"""Rules shots out by comparing their stored codes, which costs far less than scoring them."""

from collections.abc import Callable, Mapping

from shotsift.index.layers import Test
from shotsift.index.masks import Mask, in_all, in_any
from shotsift.query.parse.language import And, Keyword, Node, Not
from shotsift.query.plan.fusion import ceiling, has_and, is_additive, weighted_operands
from shotsift.v1.query_pb2 import Fusion

# Gives the shots of one segment in which the keyword's value may pass the test.
Where = Callable[[Keyword, Test], Mask]

# Covers the rounding of a bound.
SLACK = 1e-9


def passing(node: Node, where: Where, test: Test, *, rising: bool = True) -> Mask:
    """Gives the shots whose value may pass, if `and` is the minimum and `or` the maximum.

    A `rising` test passes high values, and any other passes low ones.
    """
    if isinstance(node, Keyword):
        return where(node, test)
    if isinstance(node, Not):
        return passing(node.operand, where, lambda values: test(1 - values), rising=not rising)
    parts = (passing(operand, where, test, rising=rising) for operand in node.operands)
    return in_all(parts) if isinstance(node, And) == rising else in_any(parts)


def may_score(
    step: Node,
    where: Where,
    least: float,
    weights: Mapping[Keyword, float],
    fusion: Fusion.ValueType,
) -> Mask:
    """Gives the shots that may reach a fused score.

    Each operand of the step's `and` must be enough, even with all the others at their best.
    """
    if least <= 0:
        return None

    def enough(operand: Node, weight: float) -> Mask:
        if is_additive(fusion):
            bar = 1 - (ceiling(step, weights, fusion) - least + SLACK) / weight
        else:
            bar = (least * (1 - SLACK)) ** (1 / weight) * (1 - SLACK)
        return passing(operand, where, lambda scores: scores >= bar)

    operands = weighted_operands(step, weights)
    return in_all(enough(node, weight) for node, weight in operands if not has_and(node))
