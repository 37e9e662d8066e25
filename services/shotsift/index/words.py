"""Reads the words of a track in order, each once, from the captions that were cut to its shots."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

from shotsift.core.folding import without_accents
from shotsift.index.lines import goes_on
from shotsift.v1.records_pb2 import Caption

# After a longer silence, a caption starts something new.
_LONGEST_PAUSE_SECONDS = 10
# As in "U.S." and "1,000".
_JOINING_MARKS = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)")
# The vowel signs of Indic scripts and Thai are no letters to Unicode.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0eff])+")
# Scripts that put no space between words: Thai, Lao, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
_ASCII_WORD = re.compile("[a-z0-9]+")

# A word, its position, and the first and last shots that have it. A phrase's positions rise by 1.
Token = tuple[str, int, int, int]
# The position of a half-typed word. It is next to no other, so it is in no phrase.
FRAGMENT = -2


@dataclass(slots=True)
class _Line:
    """A caption, whatever number of shots it was shown over."""

    text: str
    start_seconds: float
    end_seconds: float
    words: list[str]
    # The first shot of each word, and the last shot of them all.
    firsts: list[int]
    last: int
    # The words that were half typed at a cut.
    fragments: tuple[Token, ...] = ()

    def go_on(self, caption: Caption, shift: float, shot: int) -> None:
        if caption.text != self.text:
            words = words_of(caption.text)
            same = next((at for at, w in enumerate(self.words) if [w] != words[at : at + 1]), None)
            same = len(self.words) if same is None else same
            self.fragments += tuple(
                (self.words[at], FRAGMENT, self.firsts[at], self.last)
                for at in range(same, len(self.words))
            )
            self.firsts[same:] = [shot] * (len(words) - same)
            self.text, self.words = caption.text, words
        self.end_seconds, self.last = caption.end_seconds + shift, shot


def words_of(text: str) -> list[str]:
    """Unlike in a concept's name, an apostrophe parts words: "Biden's" has "Biden" in it."""
    plain = without_accents(text)
    if "." in plain[:-1] or "," in plain:
        plain = _JOINING_MARKS.sub("", plain)
    if plain.isascii():
        return _ASCII_WORD.findall(plain)
    return _WORD.findall(_UNSPACED.sub(r" \1 ", plain))


def tokens_of(shots: Iterable[tuple[int, Sequence[Caption], float]]) -> list[Token]:
    """Takes each shot's number, its captions of one track, and the seconds to add to their times.

    Gives the tokens in order, and then the fragments.
    """
    lines, shown = list[_Line](), list[_Line]()
    for shot, captions, shift in shots:
        before, shown = shown, []
        for caption in captions:
            # Words that have their own times are never repeated in the next shot.
            for line in () if caption.words else before:
                if line.last == shot - 1 and goes_on(line.text, line.end_seconds, caption, shift):
                    line.go_on(caption, shift, shot)
                    break
            else:
                words = words_of(caption.text)
                start, end = caption.start_seconds + shift, caption.end_seconds + shift
                line = _Line(caption.text, start, end, words, [shot] * len(words), shot)
                lines.append(line)
            shown.append(line)
    tokens, position, end = list[Token](), 0, 0.0
    for line in lines:
        position += line.start_seconds - end > _LONGEST_PAUSE_SECONDS
        positions = range(position, position := position + len(line.words))
        tokens += zip(line.words, positions, line.firsts, repeat(line.last), strict=False)
        end = line.end_seconds
    return tokens + [fragment for line in lines for fragment in line.fragments]
