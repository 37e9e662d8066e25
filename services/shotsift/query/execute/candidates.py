"""A shortcut for costly terms: only the shots that some term puts forward are scored."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.masks import united
from shotsift.index.segment import Segment
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import TopK
from shotsift.query.parse.language import Keyword, Node, conjuncts_of, keywords, pruned

Scan = Callable[[Scorer, Node, Sequence[Segment], TopK], TopK]

_SCORES_AT_ONCE = 2**20


def offer_best(
    scorer: Scorer, node: Node, segments: Sequence[Segment], top: TopK, scan: Scan
) -> Sequence[Segment]:
    """Returns the segments that it could not search. `scan` finds the cheap terms' best shots."""
    matcher = scorer.matcher
    costly = [(k, negated) for k, negated in keywords(node) if not matcher.readers[k].is_cheap]
    estimates = {k: found for k, _ in costly if (found := matcher.readers[k].candidates())}
    cheap = pruned(node, lambda keyword: matcher.readers[keyword].is_cheap)
    wanted = [keyword for keyword, negated in costly if not negated]
    if not costly or len(estimates) < len(costly) or not (wanted or cheap):
        return segments
    if _wins_by_distance(node, estimates.keys()):
        return segments
    allowed = {
        segment: matcher.allowed[segment]
        for segment in segments
        if all(segment in some.segments for some in estimates.values())
        and matcher.known(segment) is None
    }
    counts = {keyword: candidate_count(scorer, top.limit, [keyword]) for keyword in wanted}
    reserve(8 * sum(counts.values()), f"{len(counts)} keywords' candidates", "ask for fewer")
    lists = [estimates[keyword].best(allowed, count) for keyword, count in counts.items()]
    if cheap:
        count = candidate_count(scorer, top.limit, (keyword for keyword, _ in keywords(cheap)))
        places = scan(scorer, cheap, [*allowed], TopK(top.order, count)).best().places[:, 0]
        lists.append({s: rows for s, _, rows in scorer.snapshot.split(places)})
    for parts in _in_batches(united(lists), _SCORES_AT_ONCE // len(matcher.readers)):
        with memory_scope():
            raw = scorer.read_all(parts, node)
            numbers = [scorer.snapshot.segment_numbers[segment] for segment, _ in parts]
            rows = [some for _, some in parts]
            scores = scorer.fused(scorer.scaled(raw), node)
            top.add(
                ScoredShots.of(np.repeat(numbers, [*map(len, rows)]), np.hstack(rows), scores, raw)
            )
    return [segment for segment in segments if segment not in allowed]


def candidate_count(scorer: Scorer, limit: int, some: Iterable[Keyword]) -> int:
    """Gives how many of their best shots these keywords put forward together."""
    # The more shots there are, the more of them lie within the estimates' error of the best.
    count = (2000 + 10 * limit) * math.sqrt(max(1, scorer.matcher.shard.shots / 1e6))
    if len(scorer.weights) == 1:
        return round(count)
    # The best shot for several terms together need not be among the very best for any. A term
    # that weighs little beside the heaviest has little say in which it is.
    share = sum(map(scorer.weights.__getitem__, some)) / max(scorer.weights.values())
    return round(count * min(max(3 * share, 1), 3))


def _wins_by_distance(node: Node, costly: Iterable[Keyword]) -> bool:
    """Under an `or`, a shot can win by being far from a vector, and none puts those forward."""
    operands = conjuncts_of(node)
    groups = (one for one in operands if not isinstance(getattr(one, "operand", one), Keyword))
    return any(negated and k in costly for group in groups for k, negated in keywords(group))


def _in_batches(rows: Mapping[Segment, Rows], size: int) -> Iterator[list[tuple[Segment, Rows]]]:
    """Groups whole segments' rows, and ends a batch once it has `size` of them."""
    batch, count = [], 0
    for segment, some in rows.items():
        batch.append((segment, some))
        if (count := count + len(some)) >= size:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch
