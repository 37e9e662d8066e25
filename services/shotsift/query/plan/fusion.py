"""The fusions of Ueki et al., "Waseda at TRECVID 2016: Ad-hoc Video Search"."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.query.parse.language import And, Keyword, Node, Not, Or, Then, keywords
from shotsift.v1.query_pb2 import FUSION_PRODUCT, FUSION_SUM, FUSION_WEIGHTED_SUM, Fusion


def is_weighted(root: Node, fusion: Fusion.ValueType) -> bool:
    """Returns whether weights apply, which they do only to the operands of a lone, outer `and`.

    An `and` under `or` or `not` would be compared with scores that were not raised to a weight.
    """
    is_lone_and = isinstance(root, And) and not any(map(has_and, root.operands))
    return is_lone_and and fusion not in (FUSION_PRODUCT, FUSION_SUM)


def is_additive(fusion: Fusion.ValueType) -> bool:
    return fusion in (FUSION_SUM, FUSION_WEIGHTED_SUM)


def least_weight(node: Node, weights: Mapping[Keyword, float]) -> float:
    return min(weights[keyword] for keyword, _ in keywords(node))


def weighted_operands(node: Node, weights: Mapping[Keyword, float]) -> list[tuple[Node, float]]:
    """Returns an `and`'s operands with their weights. Any other node is one operand of weight 1."""
    if isinstance(node, And):
        return [(operand, least_weight(operand, weights)) for operand in node.operands]
    return [(node, 1)]


def ceiling(step: Node, weights: Mapping[Keyword, float], fusion: Fusion.ValueType) -> float:
    """Returns an upper bound on the score of any shot."""
    if not is_additive(fusion):
        return 1
    # A sum within an operand has weights of 1, and each of its keywords can add 1.
    operands = weighted_operands(step, weights)
    return sum(len([*keywords(node)]) if has_and(node) else weight for node, weight in operands)


def confidence(node: Node, confidences: Mapping[Keyword, Doubles]) -> Doubles:
    """Combines the keywords' confidences: `and` takes the least, and `or` the greatest."""
    if isinstance(node, Keyword):
        return confidences[node]
    if isinstance(node, Not):
        return 1 - confidence(node.operand, confidences)
    parts = (confidence(operand, confidences) for operand in node.operands)
    return reduce(np.maximum if isinstance(node, Or) else np.minimum, parts)


def fuse(
    node: Node,
    scores: Mapping[Keyword, Doubles],
    weights: Mapping[Keyword, float],
    fusion: Fusion.ValueType,
) -> Doubles:
    """Combines the keywords' scores. An unknown score is NaN, and makes the result NaN too."""
    if isinstance(node, Keyword):
        return scores[node]
    if isinstance(node, Not):
        return 1 - fuse(node.operand, scores, weights, fusion)
    parts = (fuse(operand, scores, weights, fusion) for operand in node.operands)
    if isinstance(node, Or):
        return reduce(np.maximum, parts)
    if isinstance(node, Then):
        return reduce(np.add if is_additive(fusion) else np.multiply, parts)
    weighted = zip(parts, (weight for _, weight in weighted_operands(node, weights)), strict=True)
    if is_additive(fusion):
        return reduce(np.add, (weight * part for part, weight in weighted))
    return reduce(np.multiply, (part**weight for part, weight in weighted))


def has_and(node: Node) -> bool:
    if isinstance(node, Not):
        return has_and(node.operand)
    if isinstance(node, Or):
        return any(map(has_and, node.operands))
    return isinstance(node, And)
