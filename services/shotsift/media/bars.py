"""Finds the black bars of a letterboxed or pillarboxed shot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Bools, Bytes

_BLACK = 20
# A bar may carry a logo or a subtitle.
_LIT_SHARE_OF_A_BAR = 0.3
_LIT_SHARE_OF_AN_EDGE = 0.6
_LEAST_CONTENT = 0.28


class ActiveArea(NamedTuple):
    """The share of the frame, around its centre, that holds the picture."""

    width: float
    height: float


WHOLE = ActiveArea(1.0, 1.0)


def find_active_area(sketches: Sequence[Bytes]) -> ActiveArea:
    """Finds the picture's area in small RGB frames of one shot. A bar is black in all of them."""
    lit = np.max(sketches, axis=0).max(axis=2) > _BLACK
    height = _share(lit)
    top = round(len(lit) * (1 - height) / 2)
    width = _share(lit[top : len(lit) - top].T)
    left = round(lit.shape[1] * (1 - width) / 2)
    # Again without the side bars, for a picture with bars all round.
    return ActiveArea(width, _share(lit[:, left : lit.shape[1] - left]))


def _share(lit: Bools) -> float:
    """Returns the share of lines between two equal bars. Unlike a night sky, a bar has an edge."""
    lines = lit.mean(axis=1)
    ends = [(side, int(np.argmax(side > _LIT_SHARE_OF_A_BAR))) for side in (lines, lines[::-1])]
    side, bar = min(ends, key=lambda end: end[1])
    share = 1 - 2 * bar / len(lines)
    if bar < 2 or share < _LEAST_CONTENT or np.median(side[:bar]) > 0.05:
        return 1.0
    return share if side[bar : bar + 2].max() - side[bar - 2] >= _LIT_SHARE_OF_AN_EDGE else 1.0
