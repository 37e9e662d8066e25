"""Corrects an airtime count by having the model check a sample of the matching seconds."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.query.collect.airtime import MatchedShots
from shotsift.query.execute.matcher import Matcher
from shotsift.query.look.cases import cases_of, chains_of
from shotsift.query.look.model import NoLookError
from shotsift.query.look.questions import UNASKABLE, Case, Questions
from shotsift.query.look.shots import Look, settle
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.shards_pb2 import Chain

_SEED = 1
# 95% of a normal distribution lies within this many deviations.
_DEVIATIONS = 1.96


def moments_in(seconds: float, count: int) -> Doubles:
    """Cuts the seconds into `count` equal runs, and takes one moment from each."""
    return (np.arange(count) + np.random.default_rng(_SEED).random(count)) * seconds / count


def draw(lengths: Doubles, moments: Sequence[float] | Doubles) -> dict[int, float]:
    """Gives the positions and weights of the shots at those moments, or with none, of all shots.

    The shots lie end to end, so a long one may be drawn twice.
    """
    if not len(moments):
        return dict(enumerate(lengths.tolist()))
    drawn = lengths.cumsum().searchsorted(moments, "right").clip(max=len(lengths) - 1)
    return {at: float(times) for at, times in Counter(drawn.tolist()).items()}


def sample_of(
    matcher: Matcher, matched: Sequence[MatchedShots], lengths: Doubles, moments: Sequence[float]
) -> list[Chain]:
    """Draws from one shard's matches. `lengths` has what each of them adds to the rows."""
    counted = lengths.nonzero()[0]
    weights = draw(lengths[counted], moments)
    starts = np.cumsum([0, *(len(m.rows) for m in matched)])
    parts = ((at, int(starts.searchsorted(at, "right")) - 1) for at in counted[[*weights]].tolist())
    places = [[(matched[n].segment, int(matched[n].rows[at - starts[n]]))] for at, n in parts]
    for chain, weight in zip(chains := chains_of(matcher, places), weights.values(), strict=True):
        chain.weight = weight
    return chains


def wilson_interval(share: float, draws: float) -> tuple[float, float]:
    """Gives Wilson's 95% score interval, which holds up for few draws and shares near 0 or 1."""
    pull = _DEVIATIONS**2 / draws
    middle = (share + pull / 2) / (1 + pull)
    half = math.sqrt(share * (1 - share) * pull + pull**2 / 4) / (1 + pull)
    return max(0.0, min(middle - half, share)), min(1.0, max(middle + half, share))


def check_sample(
    chains: Sequence[Chain], questions: Questions, least: float, look: Look, *, is_all: bool
) -> pb.AirtimeCheck:
    """Gives the share of the matching seconds that hold up. Raises NoLookError."""
    cases = cases_of(chains, questions, least)
    if any(not c.views and c.without_look().outcome == pb.LOOK_UNCHECKED for c in cases):
        raise NoLookError(UNASKABLE)
    verdicts = [_holds(case, least, look) for case in cases]
    right, wrong, gone = (
        sum(c.weight for c, holds in zip(chains, verdicts, strict=True) if holds is kind)
        for kind in (True, False, None)
    )
    if gone and not right + wrong:
        raise NoLookError("the pictures are gone")
    low = high = share = right / (right + wrong) if right + wrong else 1.0
    has_pictures = any(not term.is_exact for term in questions.plan.terms.values())
    if has_pictures and not is_all:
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


def _holds(case: Case, least_confidence: float, look: Look) -> bool | None:
    """Says whether the shot still matches, or gives None if its picture is gone."""
    if not case.views:
        return True
    settled = settle(case, look, "airtime", least_confidence)
    return settled[0] >= least_confidence if settled else None
