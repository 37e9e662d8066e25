"""How much each keyword counts in a weighted fusion: the rarer, the more."""

import math
from collections.abc import Mapping

from shotsift.concepts.idf import IdfTable
from shotsift.query.parse.language import Keyword, keywords, steps_of
from shotsift.query.plan.fusion import is_weighted
from shotsift.query.plan.plan import Plan
from shotsift.query.terms.protocol import Statistics
from shotsift.v1.query_pb2 import WEIGHTS_COCO, SearchRequest

_LEAST_FREQUENCY = 1e-6
# The weight of marked examples over that of the query which they refine.
EXAMPLES_SHARE = 0.5


def term_weights(
    plan: Plan, statistics: Mapping[Keyword, Statistics], request: SearchRequest, idf: IdfTable
) -> dict[Keyword, float]:
    assert plan.root is not None
    weights: dict[Keyword, float] = {}
    for step in steps_of(plan.root):
        for keyword, negated in keywords(step):
            if not is_weighted(step, request.fusion) or plan.terms[keyword].is_exact:
                weights[keyword] = 1.0
            elif keyword in plan.shares:
                weights[keyword] = plan.shares[keyword] * sum(weights.values())
            elif request.weights == WEIGHTS_COCO:
                weights[keyword] = idf.weight(keyword.text)
            else:
                weights[keyword] = index_weight(statistics[keyword].scaled_mean(), negated)
    return weights


def index_weight(mean_score: float, negated: bool) -> float:
    """Returns a keyword's IDF, taking its mean score in the index as its frequency."""
    frequency = 1 - mean_score if negated else mean_score
    return -math.log(min(max(frequency, _LEAST_FREQUENCY), 1 - _LEAST_FREQUENCY))
