"""Finds the first frame of each shot in a stream of small pictures.

Every decision rests on a bounded window of frames, and none on whether an earlier boundary was
reported. That is why a detector started in mid-file soon agrees with one that saw everything.
"""

import math
from bisect import bisect_left
from operator import attrgetter

from shotsift.core.arrays import Bytes
from shotsift.segmenter.cuts import ends_blank, is_cut, is_flash, starts_long_blank
from shotsift.segmenter.matching import Sketch
from shotsift.segmenter.transitions import Transition, find_transition

LOOKAHEAD_SECONDS = 1.0
"""A boundary is reported by the first frame that is more than this long after it."""

HISTORY_SECONDS = 8.0
"""A detector started this long before a time gives the same boundaries from then on."""

_SKETCH_SHAPE = (72, 128, 3)
_WINDOW_SECONDS = (0.21, 0.45, 0.9, 1.8)  # the lengths at which transitions are sought
_VIEWS_PER_WINDOW = 4
_KEPT_SECONDS = 3.0
_FADE_SECONDS = 0.5
_seconds = attrgetter("seconds")


class BoundaryDetector:
    """Finds cuts, dissolves, wipes and fades, in constant memory and with no I/O."""

    def __init__(self) -> None:
        self._frames: list[Sketch] = []
        self._next = 1  # the position of the first frame that is still to be judged
        self._detections: list[Transition] = []  # one transition is seen through many windows
        self._settled: list[Transition] = []

    def push(self, sketch: Bytes, seconds: float) -> list[float]:
        """Takes the next (72, 128, 3) RGB frame, and returns the times of shots' first frames.

        A gradual transition gives one frame inside it. Raises ValueError for another shape, or if
        `seconds` does not increase.
        """
        previous = self._frames[-1] if self._frames else None
        if sketch.shape != _SKETCH_SHAPE:
            raise ValueError(f"a sketch must have shape {_SKETCH_SHAPE}, not {sketch.shape}")
        if previous and seconds <= previous.seconds:
            raise ValueError(f"seconds must increase, but {seconds} follows {previous.seconds}")
        self._frames.append(Sketch(sketch, seconds, previous))
        if previous:
            self._seek_transitions(previous.seconds, seconds)
        boundaries = self._judge_until(seconds)
        self._forget_before(seconds - _KEPT_SECONDS)
        return boundaries

    def finish(self) -> list[float]:
        """Returns the boundaries that were waiting for more frames."""
        return self._judge_until(math.inf)

    def _seek_transitions(self, previous_seconds: float, seconds: float) -> None:
        for window_seconds in _WINDOW_SECONDS:
            # Tied to the clock and not to a count, so that it is the same after a restart.
            stride_seconds = window_seconds / _VIEWS_PER_WINDOW
            if seconds // stride_seconds == previous_seconds // stride_seconds:
                continue
            start = bisect_left(self._frames, seconds - window_seconds, key=_seconds)
            if transition := find_transition(self._frames[start:]):
                self._detections.append(transition)

    def _judge_until(self, seconds: float) -> list[float]:
        boundaries = []
        while self._next < len(self._frames):
            frame = self._frames[self._next]
            if seconds <= frame.seconds + LOOKAHEAD_SECONDS:
                break
            if self._starts_shot(self._next):
                boundaries.append(frame.seconds)
            self._next += 1
        return boundaries

    def _starts_shot(self, position: int) -> bool:
        before, frame = self._frames[position - 1], self._frames[position]
        if frame.is_blank:
            return starts_long_blank(self._frames, position, LOOKAHEAD_SECONDS)
        if before.is_blank:
            return ends_blank(self._frames, position, LOOKAHEAD_SECONDS)
        if is_cut(self._frames, position):
            # The steps of a quick fade are as large as cuts.
            return not self._has_blank(frame.seconds - 0.15, frame.seconds + 0.1)
        return self._is_middle_of_transition(position)

    def _has_blank(self, start_seconds: float, end_seconds: float) -> bool:
        return any(
            frame.is_blank and start_seconds <= frame.seconds <= end_seconds
            for frame in self._frames
        )

    def _is_middle_of_transition(self, position: int) -> bool:
        seconds = self._frames[position].seconds
        here = [seen for seen in self._detections if seen.middle_seconds == seconds]
        if not here:
            return False
        best = max(here, key=attrgetter("size"))
        # A fuller view of the same transition places its middle better, so wait for that frame.
        if any(
            seen.middle_seconds > seconds and seen.size > best.size and seen.overlaps(best)
            for seen in self._detections
        ):
            return False
        is_new = not any(best.overlaps(settled) for settled in self._settled)
        self._settled.append(best)
        inside = (
            other
            for other, frame in enumerate(self._frames)
            if other and best.start_seconds < frame.seconds <= best.end_seconds
        )
        return (
            is_new
            and not self._has_blank(
                best.start_seconds - _FADE_SECONDS, best.end_seconds + _FADE_SECONDS
            )
            and not is_flash(self._frames, position)
            and not any(is_cut(self._frames, other) for other in inside)
        )

    def _forget_before(self, seconds: float) -> None:
        # The frame before the next to be judged is needed however old it is.
        count = min(bisect_left(self._frames, seconds, key=_seconds), self._next - 1)
        del self._frames[:count]
        self._next -= count
        self._detections = [seen for seen in self._detections if seen.end_seconds >= seconds]
        self._settled = [seen for seen in self._settled if seen.end_seconds >= seconds]
