"""A plan bound to a shard. It reads raw scores and finds matches, and needs no statistics."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Bools, Doubles
from shotsift.core.limits import GOOD_MATCH
from shotsift.core.memory import reserve
from shotsift.index.layers import Places, Test
from shotsift.index.masks import Mask, Masks, as_rows, count_chosen, in_all, masks_of
from shotsift.index.segment import Segment
from shotsift.query.execute.pruning import passing
from shotsift.query.parse.language import Keyword, Node, keywords
from shotsift.query.plan.plan import Plan
from shotsift.query.terms.protocol import Memo, Shard, Statistics
from shotsift.v1.query_pb2 import SearchRequest

# Each keyword's raw scores for the same shots.
Raw = Mapping[Keyword, Doubles]

# A score is held raw, scaled and as a confidence.
_SCORE_BYTES = 24
# What the compiled loop keeps of a keyword in each segment takes as much as so many scores.
_SCORES_A_SEGMENT = 6


def least_confidence(request: SearchRequest, *, needs_matches: bool) -> float:
    if request.HasField("min_confidence"):
        return request.min_confidence
    return GOOD_MATCH if needs_matches else 0.0


class Matcher:
    """A shot matches if its confidence is above 0 and reaches `least_confidence`."""

    def __init__(self, plan: Plan, shard: Shard, least_confidence: float) -> None:
        assert plan.root is not None
        self.plan, self.root, self.shard = plan, plan.root, shard
        self.least_confidence = least_confidence
        self.readers = {k: shard.shared(term, term.reader) for k, term in plan.terms.items()}
        self.is_cheap = all(reader.is_cheap for reader in self.readers.values())
        self._incomplete = [k for k, reader in self.readers.items() if not reader.is_complete]
        # Where an exact term is unknown, it takes the score that counts against the shot. So a
        # shot matches only if it would do so either way, as `dog or said:dog` can.
        self._assumed = {
            k: float(negated) for k, negated in keywords(self.root) if plan.terms[k].is_exact
        }
        # Otherwise every shot that has the scores matches, as it does for `dog or said:dog`.
        self.is_selective = bool(least_confidence) or bool(
            self._assumed
            and not plan.combine({k: np.array(self._assumed.get(k, 0.5)) for k in plan.terms})
        )
        snapshot = shard.snapshot
        self.reserve_scores(snapshot.most_rows + _SCORES_A_SEGMENT * len(snapshot.segments))

    @cached_property
    def allowed(self) -> Masks:
        """The shard's shots, without those that were marked wrong."""
        marked = map(self.shard.snapshot.locate, self.plan.marked_wrong)
        allowed, wrong = self.shard.allowed, masks_of(filter(None, marked))
        fewer = {s: in_all([allowed[s], ~mask]) for s, mask in wrong.items() if s in allowed}
        return {**allowed, **fewer} if fewer else allowed

    def reserve_scores(self, shots: int) -> None:
        """Counts the memory of every term's scores for so many shots."""
        count, advice = len(self.readers), "ask for fewer keywords or hits"
        reserve(count * shots * _SCORE_BYTES, f"the scores of {count} keywords", advice)

    def statistics(self) -> list[Statistics]:
        """Gives each term's for this shard, in the order of the query."""
        return [reader.statistics() for reader in self.readers.values()]

    def read(self, segment: Segment, rows: Places, step: Node | None = None) -> Raw:
        memo: Memo = {}
        wanted = (keyword for keyword, _ in keywords(step)) if step else self.readers
        return {
            k: self.with_unknown_filled(k, self.readers[k].read(segment, rows, memo))
            for k in wanted
        }

    def with_unknown_filled(self, keyword: Keyword, values: Doubles) -> Doubles:
        """Fills in an exact term's unknown scores or confidences."""
        if keyword not in self._assumed:
            return values
        return np.where(np.isnan(values), self._assumed[keyword], values)

    def where(self, keyword: Keyword, segment: Segment, test: Test) -> Mask:
        """Gives the shots whose raw score, as `read` gives it, may pass the test."""
        mask = (reader := self.readers[keyword]).where(segment, test)
        if keyword not in self._assumed or mask is None or (known := reader.known(segment)) is None:
            return mask
        return np.where(known, mask, test(np.array([self._assumed[keyword]])))

    def known(self, segment: Segment) -> Mask:
        """Gives the shots that can be judged. `or` and `then` can do without an exact term."""
        masks = {k: self.readers[k].known(segment) for k in self._incomplete}
        needed = [mask for keyword, mask in masks.items() if keyword not in self._assumed]
        if any(masks.get(keyword) is not None for keyword in self._assumed):
            needed.append(passing(self.root, lambda keyword, _: masks.get(keyword), np.isfinite))
        return in_all(needed)

    def count_unknown(self, segments: Iterable[Segment], among: Collection[Keyword] = ()) -> int:
        """Counts the allowed shots that cannot be judged, or that lack any of those terms."""
        if not self._incomplete:
            return 0

        def known(segment: Segment) -> Mask:
            if among:
                return in_all(self.readers[keyword].known(segment) for keyword in among)
            return self.known(segment)

        masks = ((s, mask) for s in segments if (mask := known(s)) is not None)
        return count_chosen({s: in_all([self.allowed[s], ~mask]) for s, mask in masks})

    def is_match(self, confidence: Doubles) -> Bools:
        return (confidence >= self.least_confidence) & (confidence > 0)

    def may_match(self, segment: Segment, step: Node) -> Mask:
        """Rules out shots without reading them. It is exact if the matcher `is_cheap`."""
        plan, least = self.plan, self.least_confidence
        node = plan.asked if step is self.root else step
        assert node is not None

        def where(keyword: Keyword, test: Test) -> Mask:
            term = plan.terms[keyword]

            def is_sure(raw: Doubles) -> Bools:
                return test(term.confidence(raw))

            if term.gains is None:
                return self.where(keyword, segment, is_sure)
            return self.readers[keyword].where_with(term.gains, segment, is_sure)

        return passing(node, where, lambda sure: (sure >= least) & (sure > 0))

    def matches(self, segment: Segment) -> Bools:
        """Gives exactly the allowed shots that can be judged and match."""
        masks = self.allowed[segment], self.known(segment), self.may_match(segment, self.root)
        if (mask := in_all(masks)) is not None and self.is_cheap:
            return mask
        rows, matched = as_rows(mask), np.zeros(segment.table.size, np.bool_)
        if segment.count(rows):
            raw, frame_counts = self.read(segment, rows), segment.frame_counts[rows]
            matched[rows] = self.is_match(
                self.plan.combine(self.plan.confidences(raw, frame_counts))
            )
        return matched
