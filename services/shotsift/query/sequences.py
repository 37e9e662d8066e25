"""`A then B`: shots that follow one another on a channel, or in a file that has none."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.limits import DEFAULT_WITHIN_SECONDS
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import NumberedPlaces
from shotsift.query.screening import SLACK
from shotsift.query.timelines import Moments, Timelines

# Given a step's number and a score, those of a segment's rows that can serve for that step, with
# their scores. It may leave out any that score less.
Serve = Callable[[int, float, Segment, Places], tuple[Rows, Doubles]]

# Times are rounded, and two sources of one channel do not meet exactly.
_SLACK_SECONDS = 0.05
# A batch's memory follows the time that its first shots wait, all added up.
_BATCH_SECONDS = 500_000


class _Chains(NamedTuple):
    """The start and the end are the first shot's."""

    scores: Doubles
    starts: Moments
    ends: Moments
    # (chains, steps, 2).
    places: NumberedPlaces

    def at(self, positions: Rows) -> "_Chains":
        return _Chains._make(values.take(positions, axis=0) for values in self)


class Sequences:
    """Finds the best chain from each first shot.

    First shots are taken in batches, and later steps are scored only where they could follow. The
    best chains so far set a level, which spares the next batch most of its shots.
    """

    def __init__(
        self,
        timelines: Timelines,
        serve: Serve,
        ceilings: Sequence[float],
        *,
        within_seconds: float,
        additive: bool,
    ) -> None:
        """`ceilings` are the steps' greatest possible scores."""
        self._timelines = timelines
        self._serve = serve
        self._within = within_seconds
        self._combine = np.add if additive else np.multiply
        # How much more than a step's own score its chain can have.
        self._margins = [SLACK + additive * (sum(ceilings) - own) for own in ceilings]

    def best(self, limit: int, sign: int = 0) -> NumberedPlaces:
        """(chains, steps, 2).

        By score, or with a `sign` by the first shot's time: 1 for the newest first.
        """
        latest = self._timelines.latest(sign)
        best: list[_Chains] = []
        batch: list[_Chains] = []
        least_score = least_time = -np.inf
        most = _BATCH_SECONDS / max(self._within, DEFAULT_WITHIN_SECONDS)
        size = room = min(limit, most)
        order = np.argsort(-latest, kind="stable").tolist()
        for number in order:
            if latest[number] >= least_time:
                batch.append(self._shots(0, least_score, number, EVERY))
                room -= len(batch[-1].scores)
            if batch and (room <= 0 or number == order[-1]):
                chains = _in_order([*best, self._completed(_in_order(batch), 0, least_score)])
                ranks = sign * chains.starts.imag if sign else chains.scores
                kept = np.argsort(-ranks, kind="stable")[:limit]
                if len(kept) == limit:
                    level = float(ranks[kept[-1]])
                    least_score, least_time = (-np.inf, level) if sign else (level, -np.inf)
                best, batch = [chains.at(kept)], []
                size = room = min(2 * size, most)
        return best[0].places

    def _shots(self, step: int, level: float, number: int, among: Places) -> _Chains:
        """As chains of one, the shots of a segment that could serve in a chain of that level."""
        least = level - self._margins[step]
        rows, scores = self._serve(step, least, self._timelines.segments[number], among)
        rows, scores = rows[scores >= least], scores[scores >= least]
        places = np.empty((len(rows), 1, 2), np.int64)
        places[:, 0, 0], places[:, 0, 1] = self._timelines.segment_numbers[number], rows
        return _Chains(scores, *self._timelines.moments(number, rows), places)

    def _completed(self, shots: _Chains, step: int, level: float) -> _Chains:
        """Each shot with its best way through the later steps, if it has any."""
        left = len(self._margins) - step - 1
        if not left:
            return shots
        opens, closes = self._windows(np.sort(shots.ends, kind="stable"))
        found = self._timelines.starting(opens, closes) if len(opens) else ()
        if not (parts := [self._shots(step + 1, level, *some) for some in found]):
            none = shots.at(np.zeros(0, np.int64))
            return none._replace(places=none.places.repeat(1 + left, axis=1))
        rests = self._completed(_in_order(parts), step + 1, level)
        opens, closes = self._windows(shots.ends)
        firsts = np.maximum(
            rests.starts.searchsorted(opens), rests.starts.searchsorted(shots.starts, "right")
        )
        lasts = rests.starts.searchsorted(closes, "right")
        followed = np.flatnonzero(firsts < lasts)
        shots = shots.at(followed)
        chosen = _best_in(rests.scores, firsts[followed], lasts[followed])
        return shots._replace(
            scores=self._combine(shots.scores, rests.scores[chosen]),
            places=np.concatenate([shots.places, rests.places[chosen]], axis=1),
        )

    def _windows(self, ends: Moments) -> tuple[Moments, Moments]:
        """From when and until when a following shot may start."""
        return ends - 1j * _SLACK_SECONDS, ends + 1j * (self._within + _SLACK_SECONDS)


def _in_order(parts: Iterable[_Chains]) -> _Chains:
    """By timeline and start."""
    chains = _Chains._make(map(np.concatenate, zip(*parts, strict=True)))
    return chains.at(np.argsort(chains.starts, kind="stable"))


def _best_in(scores: Doubles, firsts: Rows, lasts: Rows) -> Rows:
    """Where the first maximum of each range lies.

    Each round finds it for all stretches of twice the last width. Two such cover a range.
    """
    chosen, lengths = firsts.copy(), lasts - firsts
    best, width = np.arange(len(scores)), 1

    def better(earlier: Rows, later: Rows) -> Rows:
        return np.where(scores[later] > scores[earlier], later, earlier)

    while len(wide := np.flatnonzero(lengths > width)):
        due = wide[lengths[wide] <= 2 * width]
        chosen[due] = better(best[firsts[due]], best[lasts[due] - width])
        best, width = better(best[:-width], best[width:]), 2 * width
    return chosen
