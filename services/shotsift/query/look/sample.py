"""Corrects an airtime count by having the model check a sample of the matching seconds."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.query.collect.airtime import MatchedShots
from shotsift.query.execute.matcher import Matcher
from shotsift.query.look.cases import cases_of
from shotsift.query.look.model import NoLookError
from shotsift.query.look.questions import UNASKABLE, Case
from shotsift.query.look.shots import ShotLooks
from shotsift.v1 import query_pb2 as pb

_SEED = 1
# 95% of a normal distribution lies within this many deviations.
_DEVIATIONS = 1.96


def draw(lengths: Doubles, count: int) -> dict[int, float]:
    """Picks shots by their lengths, and gives each one's position with its weight.

    It cuts the seconds into `count` equal runs and takes one moment from each, so a long shot
    may be drawn twice. If there are no more shots than that, it takes them all.
    """
    if len(lengths) <= count:
        return dict(enumerate(lengths.tolist()))
    ends = lengths.cumsum()
    moments = (np.arange(count) + np.random.default_rng(_SEED).random(count)) * ends[-1] / count
    drawn = ends.searchsorted(moments, "right").clip(max=len(ends) - 1)
    return {at: float(times) for at, times in Counter(drawn.tolist()).items()}


def wilson_interval(share: float, draws: float) -> tuple[float, float]:
    """Gives Wilson's 95% score interval, which holds up for few draws and shares near 0 or 1."""
    pull = _DEVIATIONS**2 / draws
    middle = (share + pull / 2) / (1 + pull)
    half = math.sqrt(share * (1 - share) * pull + pull**2 / 4) / (1 + pull)
    return max(0.0, min(middle - half, share)), min(1.0, max(middle + half, share))


def check_sample(
    matcher: Matcher,
    matched: Sequence[MatchedShots],
    lengths: Doubles,
    count: int,
    looks: ShotLooks,
) -> pb.AirtimeCheck:
    """Gives the share of the matching seconds that hold up. Raises NoLookError."""
    counted = lengths.nonzero()[0]
    weights = draw(lengths[counted], count)
    starts = np.cumsum([0, *(len(m.rows) for m in matched)])
    parts = ((at, int(starts.searchsorted(at, "right")) - 1) for at in counted[[*weights]].tolist())
    chains = [[(matched[n].segment, int(matched[n].rows[at - starts[n]]))] for at, n in parts]
    cases = cases_of(matcher, chains)
    if any(not c.views and c.without_look().outcome == pb.LOOK_UNCHECKED for c in cases):
        raise NoLookError(UNASKABLE)
    verdicts = [_holds(case, matcher.least_confidence, looks) for case in cases]
    right, wrong, gone = (
        sum(w for w, holds in zip(weights.values(), verdicts, strict=True) if holds is kind)
        for kind in (True, False, None)
    )
    if gone and not right + wrong:
        raise NoLookError("the pictures are gone")
    low = high = share = right / (right + wrong) if right + wrong else 1.0
    has_pictures = any(not term.is_exact for term in matcher.plan.terms.values())
    if len(counted) > count and has_pictures:
        low, high = wilson_interval(share, right + wrong)
    elif gone:  # Those shots may be all wrong, or all right.
        low, high = ((right + more) / (right + wrong + gone) for more in (0, gone))
    return pb.AirtimeCheck(
        shots=len(verdicts) - verdicts.count(None),
        confirmed=verdicts.count(True),
        share=share,
        low_share=low,
        high_share=high,
    )


def _holds(case: Case, least_confidence: float, looks: ShotLooks) -> bool | None:
    """Says whether the shot still matches, or gives None if its picture is gone."""
    if not case.views:
        return True
    settled = looks.settle(case, "airtime", least_confidence)
    return settled[0] >= least_confidence if settled else None
