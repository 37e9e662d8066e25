"""Follows the lines that one track has on screen, so that each becomes a cue only once.

Rolling captions send a line again as it grows and as it scrolls up. Stored as sent, they would
hold phrases that nobody said.
"""

import itertools
import operator
from collections.abc import Callable, Sequence

from shotsift.media.captions.cues import Cue

# Says whether a line, given as it was and as it is, is still the same line.
Continues = Callable[[str, str], bool]

# A line that is never cleared, such as a station's notice, ends this long after it last changed.
LONGEST_SECONDS = 30.0
# Cues this near each other leave no moment without text.
_JOIN_SECONDS = 0.05
# A shorter cue cannot be read, so it is a step in typing the next one.
_TYPING_SECONDS = 1.0
_MAX_LINES = 32
_CUES_REMEMBERED = 64

is_unchanged: Continues = operator.eq


def adds_words(before: str, now: str) -> bool:
    return f"{now} ".startswith(f"{before} ")


def adds_letters(before: str, now: str) -> bool:
    # A special character is sent after a plain one, which it overwrites.
    return now.startswith(before[:-1])


class Screen:
    """Hands each new line to `emit` as a cue, whose text and end it may change afterwards."""

    def __init__(self, track: str, emit: Callable[[Cue], None]) -> None:
        self._track, self._emit = track, emit
        self._shown: list[Cue] = []
        # When each of those lines last changed.
        self._changed_at: list[float] = []
        self._recent: dict[tuple[float, str], list[Cue]] = {}

    def show(self, lines: Sequence[str], seconds: float, continues: Continues) -> None:
        """Replaces what is on screen, as broadcast captions do. No lines clear it."""
        lines = lines[:_MAX_LINES]
        kept = _kept(self._shown, lines, continues)
        for at, cue in enumerate(self._shown):
            if at not in kept:
                cue.end_seconds = max(cue.start_seconds, min(cue.end_seconds, seconds))
        shown, changed_at = [], []
        for number, line in enumerate(lines):
            old = self._shown[kept[number]] if number < len(kept) else None
            since = self._changed_at[kept[number]] if old and old.text == line else seconds
            if old is None or (old.text != line and old.end_seconds < seconds):
                old = self._new(line, seconds, seconds)
            old.text, old.end_seconds = line, since + LONGEST_SECONDS
            shown.append(old)
            changed_at.append(since)
        self._shown, self._changed_at = shown, changed_at

    def end_by(self, seconds: float) -> None:
        """Ends the lines that `show` put up before `seconds`, unless they are sent again first."""
        for cue in self._shown if self._changed_at else ():
            if cue.start_seconds < seconds:
                cue.end_seconds = min(cue.end_seconds, seconds)

    def add(self, cue: Cue) -> None:
        """Takes a cue that states its end. Cues may overlap, and should come in order."""
        start, end = cue.start_seconds, cue.end_seconds
        # HLS repeats a cue in each segment that it overlaps.
        shown = self._recent.get(key := (round(start, 2), cue.text))
        if shown is None:
            *lines, last = cue.text.split("\n", _MAX_LINES)
            lines.append(last.replace("\n", " "))
            before = [
                old
                for old in self._shown
                if old.start_seconds <= start <= old.end_seconds + _JOIN_SECONDS
            ]
            previous_start = next(reversed(self._recent), (start, ""))[0]
            is_typed = start - previous_start < _TYPING_SECONDS
            kept = _kept(before, lines, adds_words if is_typed else is_unchanged)
            shown = [before[at] for at in kept]
            for old, line in zip(shown, lines, strict=False):
                old.text = line
            shown += [self._new(line, start, end) for line in lines[len(kept) :]]
            self._recent[key] = self._shown = shown
            if len(self._recent) > _CUES_REMEMBERED:
                del self._recent[next(iter(self._recent))]
        for old in shown:
            old.end_seconds = max(old.end_seconds, end)

    def _new(self, line: str, start: float, end: float) -> Cue:
        self._emit(cue := Cue(start, end, line, self._track))
        return cue


def _kept(before: Sequence[Cue], lines: Sequence[str], continues: Continues) -> range:
    """Returns the run of `before` that the first of the new lines carry on."""
    best, best_fit = range(0), (0, 0)
    for first in range(len(before)):
        pairs = zip((cue.text for cue in before[first:]), lines, strict=False)
        run = list(itertools.takewhile(lambda pair: continues(*pair), pairs))
        # "No" above "Nobody" may scroll away, but it does not grow into it.
        fit = sum(old == new for old, new in run), len(run)
        if fit > best_fit:
            best, best_fit = range(first, first + len(run)), fit
    return best
