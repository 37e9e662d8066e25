"""Collects a video's captions, and hands out those that were shown during a shot."""

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence

from shotsift.media.captions.cues import Cue, is_forced
from shotsift.media.captions.screen import Continues, Screen
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Caption, Shot

# A caption that only touches a shot, by a frame's rounding, was not shown over it.
_TOUCH_SECONDS = 0.02
_MAX_CAPTIONS_A_SHOT = 1000
_MAX_CHARACTERS = 1000


class Captions:
    """Holds the cues of all tracks. Ask for shots in order, as past cues are dropped."""

    def __init__(self) -> None:
        # From when each track stands for all that is said.
        self._trusted: dict[str, float] = {}
        self._screens: dict[str, Screen] = {}
        # A heap of the cues that no shot has reached, and a list of the others.
        self._coming: list[tuple[float, int, Cue]] = []
        self._reached: list[Cue] = []
        self._numbers = itertools.count()

    @property
    def known_from_seconds(self) -> float:
        """Gives the time before which no captions means unknown, and not silence."""
        return min(self._trusted.values(), default=math.inf)

    def add(self, cues: Iterable[Cue]) -> None:
        """Takes cues that state their ends."""
        for cue in cues:
            self.screen(cue.track).add(cue)

    def show(self, track: str, lines: Sequence[str], seconds: float, continues: Continues) -> None:
        """Takes all that a track shows from `seconds` on."""
        self.screen(track).show(lines, seconds, continues)
        if lines:
            self.trust(track, seconds)

    def trust(self, track: str, seconds: float) -> None:
        """Notes that a track has words, so that from `seconds` on it stands for what is said."""
        if not is_forced(track):
            self._trusted[track] = min(self._trusted.get(track, math.inf), seconds)

    def trust_from_start(self) -> None:
        """Notes that a track which is not forced is known to have words."""
        self.trust("", 0.0)

    def distrust(self, track: str) -> None:
        self._trusted.pop(track, None)

    def screen(self, track: str) -> Screen:
        if track not in self._screens:
            self._screens[track] = Screen(track, self._keep)
        return self._screens[track]

    def clear_screens(self, seconds: float) -> None:
        for screen in self._screens.values():
            screen.end_by(seconds)

    def attach(self, shot: Shot, zero_seconds: float = 0.0, keep_from: float = math.inf) -> None:
        """Gives a shot its captions and their kind. Its source begins at `zero_seconds`."""
        start, end = zero_seconds + shot.start_seconds, zero_seconds + shot.end_seconds
        for caption in self.during(start, end, keep_from):
            caption.start_seconds = round(caption.start_seconds - zero_seconds, 3)
            caption.end_seconds = round(caption.end_seconds - zero_seconds, 3)
            shot.captions.append(caption)
        if self.known_from_seconds < end - _TOUCH_SECONDS:
            shot.text_kinds.append(TEXT_KIND_CAPTIONS)

    def during(
        self, start_seconds: float, end_seconds: float, keep_from: float = math.inf
    ) -> list[Caption]:
        """Drops the cues that ended before both `start_seconds` and `keep_from`."""
        after, before = start_seconds + _TOUCH_SECONDS, end_seconds - _TOUCH_SECONDS
        while self._coming and self._coming[0][0] < before:
            self._reached.append(heapq.heappop(self._coming)[2])
        self._reached = [c for c in self._reached if c.end_seconds > min(after, keep_from)]
        shown = [c for c in self._reached if c.end_seconds > after and c.start_seconds < before]
        shown.sort(key=lambda cue: (cue.start_seconds, cue.track))
        # Lines that come and go together are one caption.
        together = itertools.groupby(shown, lambda c: (c.start_seconds, c.end_seconds, c.track))
        return [
            Caption(
                start_seconds=round(max(start, start_seconds), 3),
                end_seconds=round(min(end, end_seconds), 3),
                text=" ".join(cue.text for cue in cues)[:_MAX_CHARACTERS],
                track=track,
            )
            for (start, end, track), cues in itertools.islice(together, _MAX_CAPTIONS_A_SHOT)
        ]

    def _keep(self, cue: Cue) -> None:
        heapq.heappush(self._coming, (cue.start_seconds, next(self._numbers), cue))
