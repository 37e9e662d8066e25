"""`A then B`: shots that follow one another on a channel, or in a file that has none."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.limits import DEFAULT_WITHIN_SECONDS
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import NumberedPlaces
from shotsift.query.execute.chains import NO_CHAINS, Chains, best_in, in_order
from shotsift.query.execute.pivots import Pivots
from shotsift.query.execute.pruning import SLACK
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.timelines import Moments, Timelines, joined
from shotsift.query.execute.top import TopK, first_in_order
from shotsift.query.parse.language import steps_of
from shotsift.query.plan.fusion import ceiling, is_additive

# Times are rounded, and two sources of one channel do not meet exactly.
_SLACK_SECONDS = 0.05
# A batch's memory follows the time that its first shots wait, all added up.
_BATCH_SECONDS = 500_000
# Past this many in a batch, shots are scored again when they are needed, instead of being kept.
_KEPT_SHOTS = 100_000
_WIDEST_BATCH_SHOTS = 2_000_000
# For a shot of the step in hand, with its copies, the first step's and the next step's shots, and
# the freed arrays that the allocator keeps.
_SHOT_BYTES = 640
# In fewer shots, looking for pivots takes longer than it saves.
_PIVOTS_FROM_SHOTS = 30_000


class _Links(NamedTuple):
    """The shots of one step that some chain goes through."""

    places: NumberedPlaces
    # For each shot of the step before, the position of the one that follows it.
    chosen: Rows


class SequenceJoin:
    """Joins the steps' shots by time, and finds the best chain from each first shot.

    First shots are taken in batches, and later steps are scored only where they could follow. The
    best chains so far set a level, which spares the next batch most of its shots.
    """

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self._scorer, self._top = scorer, top
        self._steps, fusion = steps_of(scorer.root), scorer.request.fusion
        self._within = scorer.request.within_seconds or DEFAULT_WITHIN_SECONDS
        self._combine = np.add if is_additive(fusion) else np.multiply
        ceilings = [ceiling(step, scorer.weights, fusion) for step in self._steps]
        # How much more than a step's own score its chain can have.
        self._margins = [SLACK + is_additive(fusion) * (sum(ceilings) - own) for own in ceilings]
        self._first_ceiling = ceilings[0]
        # The most shots that a step of this batch has had.
        self._widest = 0

    def offer_chains(self, segments: Iterable[Segment]) -> None:
        """Offers the chains that start in these segments. They may go on in any other."""
        top, matcher = self._top, self._scorer.matcher
        every: dict[Segment, Places] = dict.fromkeys(segments, EVERY)
        is_plain = top.order.is_by_score and matcher.is_cheap and not matcher.is_selective
        if not (every and is_plain and matcher.shard.shots >= _PIVOTS_FROM_SHOTS):
            self._offer(every.items())
            return
        # The strong first shots set a level that few of the weak ones can reach.
        pivots = Pivots(self._scorer, self._steps, self._timelines, top.limit)
        self._offer(every.items(), least=math.nextafter(pivots.weak_score, math.inf))
        level = min(map(top.least_score, every))
        near = pivots.firsts(level, self._combine, self._within + _SLACK_SECONDS)
        weak = every.items() if near is None else (part for part in near if part[0] in every)
        self._offer(weak, up_to=pivots.weak_score)

    def _offer(
        self,
        parts: Iterable[tuple[Segment, Places]],
        least: float = -math.inf,
        up_to: float = math.inf,
    ) -> None:
        """Offers the chains from those of these shots that score from `least` to `up_to`."""
        top, shots = self._top, self._scorer.matcher.shard.shots
        most = _BATCH_SECONDS / max(self._within, DEFAULT_WITHIN_SECONDS)
        size = room = min(top.limit, most)
        batch: list[Chains] = []
        level = math.inf
        for segment, among in parts:
            if (needed := top.least_score(segment)) == math.inf:
                continue
            firsts = self._shots(0, needed, segment, among, least)
            batch.append(firsts.at(np.flatnonzero(firsts.scores <= up_to)))
            room, level = room - len(batch[-1].scores), min(level, needed)
            if room <= 0:
                self._add(batch, level)
                batch, level = [], math.inf
                # If one batch reaches most shots, more batches would only repeat its work.
                is_wide = shots < min(2 * self._widest, _WIDEST_BATCH_SHOTS)
                size = room = shots if is_wide else min(2 * size, most)
        if batch:
            self._add(batch, level)

    def _add(self, batch: list[Chains], level: float) -> None:
        with memory_scope():
            self._top.add(self._completed(batch, level))
        self._top.best()

    @cached_property
    def _timelines(self) -> Timelines:
        return Timelines(self._scorer.snapshot, self._scorer.matcher.allowed)

    def _shots(
        self, step: int, level: float, segment: Segment, among: Places, floor: float = -math.inf
    ) -> Chains:
        """Gives a segment's shots that could be this step of a chain that scores `level`."""
        least = max(level - self._margins[step], floor)
        if not (found := self._scorer.score(self._steps[step], segment, least, among)):
            return NO_CHAINS
        moments = self._timelines.moments(segment, found.places[:, 0, 1])
        return Chains(found.scores, *moments, found.places)

    def _completed(self, batch: list[Chains], level: float) -> ScoredShots:
        """Gives the leading ones of these first shots, each with its best way through the steps.

        A pass forwards finds where each step can lie, and a pass backwards chooses its shots.
        """
        self._widest = 0
        firsts = shots = self._gathered(batch)
        if not len(firsts.scores):
            return ScoredShots()
        # The later steps must also make up for what the best first shot lacks.
        lead = max(float(firsts.scores.max()), SLACK)
        level = level + self._first_ceiling - lead if self._combine is np.add else level / lead
        reached: list[tuple[Chains | None, tuple[Moments, Moments]]] = []
        count = 0
        for step in range(1, len(self._margins)):
            windows = joined(*self._windows(np.sort(shots.ends, kind="stable")))
            if not len((shots := self._within_windows(step, level, windows)).scores):
                return ScoredShots()
            count += len(shots.scores)
            reached.append((shots if count <= _KEPT_SHOTS else None, windows))
            _reserve(sum(values.nbytes for values in (*windows, *(reached[-1][0] or ()))))

        rests, links = shots, list[_Links]()
        reached.pop()
        for step in range(len(reached), -1, -1):
            kept, windows = reached.pop() if step else (firsts, windows)
            shots, chosen = self._followed(
                kept or self._within_windows(step, level, windows), rests
            )
            # Neighbours mostly choose the same shot, so few have to be remembered.
            is_used = np.zeros(len(rests.scores), np.bool_)
            is_used[chosen] = True
            if links:
                links[-1] = links[-1]._replace(chosen=links[-1].chosen[is_used])
            links.append(_Links(rests.places[is_used], is_used.cumsum()[chosen] - 1))
            _reserve(3 * links[-1].places.nbytes // 2)
            rests = shots

        at = first_in_order(
            self._top.order.keys(ScoredShots(rests.places, rests.scores)), self._top.limit
        )
        best = rests.at(at)
        places = [best.places]
        for link in reversed(links):
            places.append(link.places[at := link.chosen[at]])
        return ScoredShots(np.concatenate(places, axis=1), best.scores)

    def _within_windows(self, step: int, level: float, windows: tuple[Moments, Moments]) -> Chains:
        found = self._timelines.starting(*windows)
        return self._gathered(self._shots(step, level, *some) for some in found)

    def _gathered(self, parts: Iterable[Chains]) -> Chains:
        """Joins a step's shots, and reserves their memory as they come."""
        gathered, count = [NO_CHAINS], 0
        for part in parts:
            gathered.append(part)
            if (count := count + len(part.scores)) > self._widest:
                _reserve((count - self._widest) * _SHOT_BYTES)
                self._widest = count
        return in_order(gathered)

    def _followed(self, shots: Chains, rests: Chains) -> tuple[Chains, Rows]:
        """Gives the shots that one of `rests` can follow, and the best one's position."""
        opens, closes = self._windows(shots.ends)
        firsts = np.maximum(
            rests.starts.searchsorted(opens), rests.starts.searchsorted(shots.starts, "right")
        )
        lasts = rests.starts.searchsorted(closes, "right")
        followed = np.flatnonzero(firsts < lasts)
        shots = shots.at(followed)
        chosen = best_in(rests.scores, firsts[followed], lasts[followed])
        return shots._replace(scores=self._combine(shots.scores, rests.scores[chosen])), chosen

    def _windows(self, ends: Moments) -> tuple[Moments, Moments]:
        """Gives the earliest and the latest start of a shot that follows each of these ends."""
        return ends - 1j * _SLACK_SECONDS, ends + 1j * (self._within + _SLACK_SECONDS)


def _reserve(size: int) -> None:
    advice = "ask for fewer steps or a shorter wait, or filter by channel or time"
    reserve(size, "the shots that this sequence can reach", advice)
