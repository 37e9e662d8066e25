"""Offers a scorer's shots to a `TopK`, by the quickest way that finds its first ones."""

import math
from collections.abc import Sequence

from shotsift.index.segment import Segment
from shotsift.query.execute import candidates, compiled
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.sequences import SequenceJoin
from shotsift.query.execute.top import TopK
from shotsift.query.parse.language import Node, Then


def scan(scorer: Scorer, node: Node, segments: Sequence[Segment], top: TopK) -> TopK:
    """Fills `top` with the segments' shots, as the root or a part of it scores them."""
    # A shortcut finds the best scores, and those need not be matches.
    if top.order.is_by_score and not (scorer.matcher.is_selective or isinstance(node, Then)):
        segments = compiled.offer_best(scorer, node, segments, top)
        segments = candidates.offer_best(scorer, node, segments, top, scan)
    if unknown := scorer.matcher.count_unknown(segments):
        top.add(ScoredShots(unknown=unknown))
    if isinstance(node, Then):
        SequenceJoin(scorer, top).offer_chains(top.order.likeliest_first(segments))
        return top
    for segment in top.order.likeliest_first(segments):
        least = top.least_score(segment)
        if least < math.inf and (batch := scorer.score(node, segment, least)):
            top.add(batch)
    return top
