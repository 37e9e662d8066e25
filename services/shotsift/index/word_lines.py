"""Reads the words of a track in order, each once, from the captions that were cut to its shots."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from shotsift.core.records import is_below
from shotsift.index.lines import goes_on
from shotsift.index.words import words_of
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Caption, Word

# After a longer silence, a caption starts something new.
LONGEST_PAUSE_SECONDS = 10

# A shot's number, its captions of one track, and the seconds to add to their times.
ShotCaptions = tuple[int, Sequence[Caption], float]


@dataclass(slots=True)
class WordLine:
    """A caption, whatever number of shots it was shown over."""

    text: str
    words: list[str]
    # Each word's first shot and its start there, and the last shot and the end of them all.
    firsts: list[tuple[int, float]]
    last: int
    end_seconds: float
    # Whether no phrase runs into it from the line before.
    is_apart: bool
    # Speech's own times, and the seconds to add to them.
    timed: Sequence[Word] = ()
    shift: float = 0
    # Whether it is a word that was half typed at a cut.
    is_fragment: bool = False

    def times(self) -> list[tuple[float, float]]:
        """Gives each word's start and end. A caption's word lasts as long as it is shown."""
        if self.timed:
            own = [
                (word.start_seconds + self.shift, word.end_seconds + self.shift)
                for word in self.timed
                for _ in range(_count_words(word.text))
            ]
            if len(own) == len(self.words):
                return own
        return [(start, self.end_seconds) for _, start in self.firsts]

    def grow(self, text: str, first: tuple[int, float]) -> list["WordLine"]:
        """Takes the text that it has after a cut, and gives the words that were half typed."""
        words, old = words_of(text), self.words
        same = next((at for at, w in enumerate(old) if [w] != words[at : at + 1]), len(old))
        fragments = [
            WordLine(word, [word], [own], self.last, self.end_seconds, True, is_fragment=True)
            for word, own in zip(old[same:], self.firsts[same:], strict=True)
        ]
        self.firsts[same:] = [first] * (len(words) - same)
        self.text, self.words = text, words
        return fragments


def word_lines(shots: Iterable[ShotCaptions]) -> list[WordLine]:
    """Gives the lines in order, and then the fragments."""
    lines: list[WordLine] = []
    fragments: list[WordLine] = []
    shown: list[WordLine] = []
    for shot, captions, shift in shots:
        before, shown, above = shown, [], None
        for caption in captions:
            text, timed, start = caption.text, caption.words or (), caption.start_seconds + shift
            is_screen, end = caption.kind == TEXT_KIND_SCREEN, caption.end_seconds + shift
            # Speech is never repeated in the next shot, and each shot's screen is read by itself.
            for line in () if timed or is_screen else before:
                if line.last == shot - 1 and goes_on(line.text, line.end_seconds, caption, shift):
                    if text != line.text:
                        fragments += line.grow(text, (shot, start))
                    line.last, line.end_seconds = shot, end
                    break
            else:
                if is_screen:
                    is_apart, above = not (above and is_below(caption, above)), caption
                else:
                    is_apart = not lines or start - lines[-1].end_seconds > LONGEST_PAUSE_SECONDS
                words = words_of(text)
                firsts = [(shot, start)] * len(words)
                line = WordLine(text, words, firsts, shot, end, is_apart, timed, shift)
                lines.append(line)
            shown.append(line)
    return lines + fragments


@lru_cache(maxsize=2**14)
def _count_words(text: str) -> int:
    return len(words_of(text))
