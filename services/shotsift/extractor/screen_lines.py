"""A line of screen text over time, and whether a new reading is still that line."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache

from shotsift.core.arrays import Bytes
from shotsift.core.folding import without_accents
from shotsift.core.rectangles import Rectangle
from shotsift.models.text_reader import TextLine

_SURE = 0.9
_LEAST_LIKENESS = 0.7
_NUMBER = re.compile(r"(\d+(?:[:.,]\d+)*)")
# A number that changes again within this time is a clock or a counter.
_TICK_SECONDS = 2.5
_TRUSTED_SECONDS = 3.5


@dataclass(eq=False)
class Line:
    """The times are those of the first and last screens that showed it."""

    text: str
    box: Rectangle
    first_seconds: float
    last_seconds: float
    # Whether it has been given out, so that its text must stay as it is.
    is_settled: bool = False
    votes: Counter[str] = field(default_factory=Counter)

    @property
    def is_brief(self) -> bool:
        return self.last_seconds - self.first_seconds < _TICK_SECONDS

    def vote(self, text: str, score: float) -> None:
        """Takes one more reading. The text is the one that was read most often and most surely."""
        if not self.is_settled:
            self.votes[text] += round(1000 * score**4)
            self.text = self.votes.most_common(1)[0][0]


def is_misreading(one: TextLine, other: TextLine) -> bool:
    """Says whether two readings are of the same text. A sure difference is a real one."""
    (first, first_scores), (second, second_scores) = _plain(one), _plain(other)
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    if matcher.ratio() < _LEAST_LIKENESS:
        return False
    for change, start, end, other_start, other_end in matcher.get_opcodes():
        scores = first_scores[start:end] + second_scores[other_start:other_end]
        is_number = (first[start:end] + second[other_start:other_end]).isdigit()
        if change != "equal" and (len(scores) > 1 or is_number):
            is_sure = min(scores) >= _SURE or sum(score >= _SURE for score in scores) > 2
            if is_sure:
                return False
    return True


def is_part_of(part: TextLine, whole: TextLine) -> bool:
    """Says whether a reading is of the same line while it was being typed or wiped in."""
    piece, text = _plain(part)[0], _plain(whole)[0]
    # The letter at the edge may have been cut through.
    return 2 < len(piece) < len(text) and (text.startswith(piece[:-1]) or text.endswith(piece[1:]))


@dataclass(frozen=True)
class Numbers:
    """Follows the numbers in the text at one place, to leave out clocks and counters."""

    # Text and numbers by turns, starting with text.
    parts: tuple[str, ...]
    # When each part last changed, if it has.
    changed_seconds: dict[int, float] = field(default_factory=dict)
    ticking: frozenset[int] = frozenset()

    @staticmethod
    def of(text: str) -> "Numbers":
        return Numbers(tuple(_NUMBER.split(text)))

    def then(self, text: str, seconds: float) -> "Numbers | None":
        """Returns what follows, if `text` differs only in its numbers."""
        parts = Numbers.of(text).parts
        if len(parts) == 1 or _words(parts) != _words(self.parts):
            return None
        changed = [at for at in range(1, len(parts), 2) if parts[at] != self.parts[at]]
        lately = {at for at, then in self.changed_seconds.items() if seconds - then < _TICK_SECONDS}
        ticking = lately & {*changed, *self.ticking}
        return Numbers(
            parts, self.changed_seconds | dict.fromkeys(changed, seconds), frozenset(ticking)
        )

    @property
    def steady_text(self) -> str:
        kept = (" " if at in self.ticking else part for at, part in enumerate(self.parts))
        return " ".join("".join(kept).split())


@dataclass(eq=False)
class Track:
    """A box with its grey pixels as they were read. It has no line if there is nothing to store."""

    reading: TextLine
    patch: Bytes
    seen_seconds: float
    numbers: Numbers
    line: Line | None = None
    # Noise has made it be read again for nothing, so until then only a large change counts.
    trusted_until_seconds: float = -math.inf

    @property
    def box(self) -> Rectangle:
        return self.reading.box

    @property
    def is_legible(self) -> bool:
        """Shapes in a picture often read as a character or two, so those must be surer."""
        text, score = self.reading.text, self.reading.score
        count = sum(character.isalnum() for character in text)
        if count == 1:
            return text.isdigit() and score >= 0.95
        return count > 1 and score >= (0.8 if count == 2 else 0.7)

    def go_on_from(self, lost: "Track") -> bool:
        """Says whether this follows a lost track, and takes its line if the text is the same."""
        line = lost.line
        is_here = max(lost.box.share_in([self.box]), self.box.share_in([lost.box])) > 0.5
        numbers = lost.numbers.then(self.reading.text, self.seen_seconds) if is_here else None
        self.numbers = numbers or self.numbers
        if numbers and numbers.ticking:
            self.line = line if lost.numbers.steady_text == numbers.steady_text else None
        elif line and is_misreading(lost.reading, self.reading):
            self.line, self.trusted_until_seconds = line, self.seen_seconds + _TRUSTED_SECONDS
        elif (
            line
            and is_here
            and line.is_brief
            and not line.is_settled
            and is_part_of(lost.reading, self.reading)
        ):
            self.line, line.box = line, self.box
            line.votes.clear()
        return bool(numbers or self.line)


def _words(parts: tuple[str, ...]) -> list[str]:
    return ["".join(filter(str.isalpha, part)).lower() for part in parts[::2]]


# Each new reading is compared with every lost one.
@lru_cache(512)
def _plain(reading: TextLine) -> tuple[str, list[float]]:
    """Returns the letters and digits without case or accents, and the score of each."""
    kept = [letter for letter in reading.letters if letter.text.isalnum()]
    text = "".join((without_accents(letter.text) or letter.text)[0] for letter in kept)
    return text, [letter.score for letter in kept]
