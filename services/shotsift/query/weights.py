"""How much each keyword counts in a weighted fusion: the rarer, the more."""

import math

from shotsift.concepts import idf
from shotsift.v1.query_pb2 import WEIGHTS_COCO, Weights

_LEAST_FREQUENCY = 1e-6


def weight(source: Weights.ValueType, concept: str, mean_score: float, negated: bool) -> float:
    """From the index, the IDF of what is asked for, with the mean score as its frequency."""
    if source == WEIGHTS_COCO:
        return idf.weight(concept)
    frequency = 1 - mean_score if negated else mean_score
    return -math.log(min(max(frequency, _LEAST_FREQUENCY), 1 - _LEAST_FREQUENCY))
