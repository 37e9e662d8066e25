"""Says how much of a transcript's video has no text to give."""

import math
from collections.abc import Collection, Iterator

from shotsift.core.records import KIND_NAMES
from shotsift.query.transcript.span import Span
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SCREEN, TEXT_KIND_SPEECH

# Either of captions and speech tells what was said.
_SUBJECTS = {
    "what was said": (TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH),
    "what was written on screen": (TEXT_KIND_SCREEN,),
}
_LAYER_NAMES = KIND_NAMES | {
    TEXT_KIND_SPEECH: "transcribed speech",
    TEXT_KIND_SCREEN: "screen text",
}


class Coverage:
    def __init__(self, span: Span, kinds: Collection[int]) -> None:
        self._span = span
        self._kinds = {
            subject: frozenset(asked)
            for subject, some in _SUBJECTS.items()
            if (asked := [kind for kind in some if kind in kinds])
        }
        self._unknown_seconds = dict.fromkeys(self._kinds, 0.0)
        self._seconds, self._first, self._last = 0.0, math.inf, -math.inf

    def add(self, start_seconds: float, end_seconds: float, known: Collection[int]) -> None:
        """Counts a shot, which has the layers of the `known` kinds."""
        # Shots come in order, and a second that two of them have counts once.
        start = max(start_seconds, self._span.start_seconds, self._last)
        end = min(end_seconds, self._span.end_seconds)
        if start < end:
            self._seconds += end - start
            self._first, self._last = min(self._first, start), max(self._last, end)
            for subject, kinds in self._kinds.items():
                if kinds.isdisjoint(known):
                    self._unknown_seconds[subject] += end - start

    def notes(self, *, is_channel: bool) -> Iterator[str]:
        if not self._seconds:
            yield "no video of that time is indexed"
            return
        start, end = self._span.start_seconds, self._span.end_seconds
        period = (end if end < math.inf else self._last) - (
            start if start > -math.inf else self._first
        )
        if is_channel and period - self._seconds >= 1:
            yield f"{_shown(period - self._seconds)} of the {_shown(period)} is not indexed"
        for subject, seconds in self._unknown_seconds.items():
            if seconds >= 0.05:
                lacking = " or ".join(_LAYER_NAMES[kind] for kind in sorted(self._kinds[subject]))
                yield (
                    f"{_shown(seconds)} of {_shown(self._seconds)} of video has no {lacking}, "
                    f"so {subject} there is unknown"
                )


def _shown(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
