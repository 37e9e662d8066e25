"""Sets of intervals, each given as its starts and its ends. An end is exclusive.

Times may be of any ordered type. With complex numbers, the real parts keep timelines apart.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Rows
from shotsift.index.layers import spans

Times = NDArray[Any]
Intervals = tuple[Times, Times]


def union(starts: Times, ends: Times) -> Intervals:
    """Joins the intervals that overlap or meet, and puts them in order."""
    starts, ends = np.sort(starts, kind="stable"), np.sort(ends, kind="stable")
    is_apart = np.ones(len(starts) + 1, np.bool_)
    is_apart[1:-1] = starts[1:] > ends[:-1]
    return starts[is_apart[:-1]], ends[is_apart[1:]]


def intersection(some: Intervals, windows: Intervals) -> tuple[Rows, Times, Times]:
    """Cuts intervals to windows that are in order and apart. Gives each part's interval too."""
    (starts, ends), (opens, closes) = some, windows
    firsts = closes.searchsorted(starts, "right")
    lasts = np.maximum(opens.searchsorted(ends), firsts)
    own, at = np.arange(len(starts)).repeat(lasts - firsts), spans(firsts, lasts)
    return own, np.maximum(starts[own], opens[at]), np.minimum(ends[own], closes[at])
