"""Finds the first frame of each shot in a stream of small pictures."""

import numpy as np
from numpy.typing import NDArray

LOOKAHEAD_SECONDS = 1.0
HISTORY_SECONDS = 4.0


class BoundaryDetector:
    """Takes (72, 128, 3) RGB sketches in order and returns the times at which shots start."""

    def __init__(self) -> None:
        self._previous: NDArray[np.float32] | None = None
        self._change = 0.0

    def push(self, sketch: NDArray[np.uint8], seconds: float) -> list[float]:
        picture = sketch[::4, ::4].astype(np.float32)
        previous, self._previous = self._previous, picture
        if previous is None:
            return []
        before, self._change = self._change, float(np.abs(picture - previous).mean())
        return [seconds] if self._change > 15 + 2 * before else []

    def finish(self) -> list[float]:
        return []
