"""A matcher with its terms' statistics. It scales, weights and fuses their scores."""

from collections.abc import Sequence

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.arrays import Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.parallel import shared_map
from shotsift.index.layers import EVERY, Places, Test
from shotsift.index.masks import Mask, as_rows, in_all
from shotsift.index.segment import Segment
from shotsift.query.execute.matcher import Matcher, Raw
from shotsift.query.execute.pruning import may_score
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.parse.language import Keyword, Node, keywords
from shotsift.query.plan.fusion import ceiling, fuse
from shotsift.query.plan.weights import term_weights
from shotsift.query.terms.protocol import Statistics
from shotsift.v1.query_pb2 import SearchRequest

# Fewer rows of cheap terms are scored as quickly as they are pruned.
_LEAST_PRUNED_ROWS = 2000


class Scorer:
    """It serves one request."""

    def __init__(
        self,
        matcher: Matcher,
        statistics: Sequence[Statistics],
        request: SearchRequest,
        idf: IdfTable,
        *,
        may_compile: bool,
    ) -> None:
        """With `may_compile`, the index is large enough to repay loading the compiled loop."""
        self.matcher, self.root, self.snapshot = matcher, matcher.root, matcher.shard.snapshot
        self.request, self.may_compile = request, may_compile
        self.statistics = dict(zip(matcher.readers, statistics, strict=True))
        self.weights = term_weights(matcher.plan, self.statistics, request, idf)

    def scaled(self, raw: Raw) -> Raw:
        return {keyword: self.statistics[keyword].scaled(some) for keyword, some in raw.items()}

    def fused(self, scaled: Raw, step: Node) -> Doubles:
        return fuse(step, scaled, self.weights, self.request.fusion)

    def score(
        self, step: Node, segment: Segment, least_score: float, among: Places = EVERY
    ) -> ScoredShots | None:
        """Gives the shots that pass the filters, match the step and reach the score, if any do."""
        check_time()
        matcher = self.matcher
        if least_score > 1 and least_score > ceiling(step, self.weights, self.request.fusion):
            return None

        def where(keyword: Keyword, test: Test) -> Mask:
            scaled = self.statistics[keyword].scaled
            return matcher.where(keyword, segment, lambda raw: test(scaled(raw)))

        masks = [matcher.allowed[segment]]
        if segment.count(among) > _LEAST_PRUNED_ROWS or not matcher.is_cheap:
            masks.append(may_score(step, where, least_score, self.weights, self.request.fusion))
            if matcher.is_selective:
                masks.append(matcher.may_match(segment, step))
        if (mask := in_all(masks)) is not None:
            among = as_rows(mask) if isinstance(among, slice) else among[mask[among]]
        if not segment.count(among):
            return None
        raw = matcher.read(segment, among, step)
        scores = self.fused(self.scaled(raw), step)
        is_kept = scores >= least_score  # Which NaN is not.
        if matcher.is_selective:
            confidences = matcher.plan.confidences(raw, segment.frame_counts[among])
            part = None if step is self.root else step
            is_kept &= matcher.is_match(matcher.plan.combine(confidences, part))
        if not len(kept := is_kept.nonzero()[0]):
            return None
        rows = kept if isinstance(among, slice) else among[kept]
        raw = {keyword: some[kept] for keyword, some in raw.items()}
        return ScoredShots.of(self.snapshot.segment_numbers[segment], rows, scores[kept], raw)

    def read_all(self, parts: Sequence[tuple[Segment, Rows]], step: Node) -> Raw:
        """Reads these rows, one part after another. Only costly terms are worth the threads."""
        self.matcher.reserve_scores(sum(len(rows) for _, rows in parts))
        apply = map if self.matcher.is_cheap else shared_map
        found = [*apply(lambda part: self.matcher.read(part[0], part[1], step), parts)]
        return {k: np.concatenate([np.zeros(0), *(r[k] for r in found)]) for k, _ in keywords(step)}
