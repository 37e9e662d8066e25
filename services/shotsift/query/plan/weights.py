"""How much each keyword counts in a weighted fusion: the rarer, the more."""

import math

_LEAST_FREQUENCY = 1e-6
# The weight of marked examples over that of the query which they refine.
EXAMPLES_SHARE = 0.5


def index_weight(mean_score: float, negated: bool) -> float:
    """Returns a keyword's IDF, taking its mean score in the index as its frequency."""
    frequency = 1 - mean_score if negated else mean_score
    return -math.log(min(max(frequency, _LEAST_FREQUENCY), 1 - _LEAST_FREQUENCY))
