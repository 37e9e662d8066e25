"""Describes a whole span of a timeline: how much is indexed, its gaps and its concepts."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.memory import reserve
from shotsift.index.segment import Segment
from shotsift.index.source_facts import FAR
from shotsift.index.titles import titles_during
from shotsift.query.browse.concepts import ConceptTable
from shotsift.query.browse.paging import FIRST, Run, runs_of
from shotsift.query.browse.scope import Scope
from shotsift.v1.query_pb2 import Gap, TimelineSummary
from shotsift.v1.records_pb2 import Source

# Less is the rounding of dates in names.
LEAST_GAP_MICROS = 10**6
_MAX_GAPS = _MAX_TITLES = _SAMPLE_SHOTS = 1000
# All concepts' scores for one shot lie in 67 MB of blocks, which its neighbours share.
_SAMPLE_SEGMENTS = 32
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_CONCEPTS = 12
_SHOT_BYTES = 96
_NONE = np.zeros(0, np.int64)


def gap_before(source: Source | None, start: int, end: int) -> Gap:
    """Describes a hole that ends in `source`, or with the span. Times are microseconds."""
    is_first = source and source.aired_at.ToMicroseconds() > start
    reason = source.gap_reason if source and is_first else ""
    gap = Gap(seconds=(end - start) / 1e6, reason=reason or "nothing is indexed")
    if source is None or source.HasField("aired_at"):
        gap.start.FromMicroseconds(start)
    return gap


def summarize(scope: Scope, table: ConceptTable) -> TimelineSummary:
    runs, sources, timed = list[Run](), list[Source](), 0
    for stretch in scope.stretches(FIRST.lane, FIRST.micros, backward=False):
        for run in runs_of(stretch, scope):
            runs.append(run)
            sources.append(stretch.source)
            # Gaps are sought on one clock: that of a channel, or of a lone file.
            if not stretch.lane or scope.lone_file:
                timed += len(run.rows)
    sizes = [len(run.rows) for run in runs]
    reserve(sum(sizes) * _SHOT_BYTES, f"summing up {sum(sizes):,} shots", "ask for a shorter time")
    owners = np.repeat(np.arange(len(runs)), sizes)
    rows, starts, ends = (np.concatenate([_NONE, *(run[at] for run in runs)]) for at in (1, 2, 3))
    starts, ends = starts.clip(min=scope.since), ends.clip(max=scope.until)
    order = starts[:timed].argsort(kind="stable")
    reached = np.maximum.accumulate(np.append(-FAR, ends[order]))
    lengths = ends - starts
    lengths[order] = (ends[order] - np.maximum(starts[order], reached[:-1])).clip(min=0)
    summary = TimelineSummary(shots=len(rows), seconds=lengths.sum() / 1e6)
    for gap in _gaps(scope, starts[order], reached, [sources[at] for at in owners[order].tolist()]):
        summary.gap_seconds += gap.seconds
        if len(summary.gaps) < _MAX_GAPS:
            summary.gaps.append(gap)
    if scope.channel:
        titles = titles_during(scope.snapshot, scope.channel, scope.since / 1e6, scope.until / 1e6)
        for start, end, title in islice(titles, _MAX_TITLES):
            summary.titles.add(title=title, seconds=end - start).start.FromSeconds(start)
    if summary.seconds:
        numbers: dict[Segment, int] = {}
        segments = np.array([numbers.setdefault(run.segment, len(numbers)) for run in runs])
        chosen, weights = _sample(_in_few_segments(lengths, segments[owners]))
        places = [(runs[owners[at]].segment, int(rows[at])) for at in chosen]
        summary.concepts.extend(table.of_span(places, weights / weights.sum(), _CONCEPTS))
    return summary


def _gaps(scope: Scope, starts: Rows, reached: Rows, sources: Sequence[Source]) -> Iterator[Gap]:
    """`reached` has the furthest end before each shot, and then that of them all."""
    if scope.titles:
        return
    is_channel, now = scope.recordings is not None, time.time_ns() // 1000
    froms = reached.clip(min=scope.since) if is_channel else reached
    last = min(scope.until, now) if is_channel and scope.until < FAR else -FAR
    untils = np.append(starts, last)
    for at in np.flatnonzero((froms > -FAR) & (untils - froms >= LEAST_GAP_MICROS)).tolist():
        gap = gap_before(
            sources[at] if at < len(sources) else None, int(froms[at]), int(untils[at])
        )
        gap.ongoing = bool(untils[at] == now)
        yield gap


def _in_few_segments(lengths: Rows, segments: Rows) -> Doubles:
    """Gives the shots' weights, which are their lengths unless the span has too many segments.

    Then the segments at a few moments stand for all. Even steps could all meet one time of day.
    """
    totals = np.bincount(segments, lengths)
    if np.count_nonzero(totals) <= _SAMPLE_SEGMENTS:
        return lengths.astype(np.float64)
    steps = np.arange(_SAMPLE_SEGMENTS)
    moments = (steps + steps * _GOLDEN_RATIO % 1) * (totals.sum() / _SAMPLE_SEGMENTS)
    picks = np.bincount(totals.cumsum().searchsorted(moments, "right"), minlength=len(totals))
    weights: Doubles = lengths * (picks / totals.clip(min=1))[segments]
    return weights


def _sample(weights: Doubles) -> tuple[Rows, Doubles]:
    """Gives the shots that have a weight, or else those at evenly spaced moments with counts."""
    if len(chosen := np.flatnonzero(weights)) <= _SAMPLE_SHOTS:
        return chosen, weights[chosen]
    moments = (np.arange(_SAMPLE_SHOTS) + 0.5) * (weights.sum() / _SAMPLE_SHOTS)
    chosen, counts = np.unique(weights.cumsum().searchsorted(moments), return_counts=True)
    return chosen, counts.astype(np.float64)
