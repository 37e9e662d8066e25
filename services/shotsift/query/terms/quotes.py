"""Quotes the sentences in which a pattern is found, with its words marked."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from shotsift.core.deadline import check_time
from shotsift.index.lines import ends_sentence, joint_before
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.word_lines import WordLine
from shotsift.index.words import words_of, written_at
from shotsift.query.terms.passages import Passage, has_words, marked_in, passages_at
from shotsift.query.terms.patterns import Pattern
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TextKind

# A quote has at most this many before its first mark, and as many after its last.
_CONTEXT_CHARACTERS = 150
# After such a pause, a line starts a sentence even without a full stop.
_PAUSE_SECONDS = 2
_STOP = re.compile(
    r"[.!?…؟।。\uff01\uff1f](?:(?<=[。\uff01\uff1f])[”」』]*|[\"'”“\u2019»)]*(?: (?![a-z])|$))"
)
_PLACES_AT_ONCE = 256

# Where a marked word starts and ends in a text, and its start and end in seconds.
Mark = tuple[int, int, float, float]


class Sentence(NamedTuple):
    kind: TextKind.ValueType
    track: str
    text: str
    start_seconds: float
    marks: Sequence[Mark]

    def shifted(self, seconds: float) -> "Sentence":
        if not seconds:
            return self
        marks = [(start, stop, a + seconds, b + seconds) for start, stop, a, b in self.marks]
        return self._replace(start_seconds=self.start_seconds + seconds, marks=marks)


def sentences_in(
    snapshot: Snapshot, places: Sequence[Place], kind: TextKind.ValueType, pattern: Pattern
) -> Iterator[tuple[Place, Sentence]]:
    """Yields the sentences of one kind of text that have a matched word in these shots."""

    def is_enough(step: int, texts: Sequence[str]) -> bool:
        text = " ".join(texts[1:][::step])
        has_ended = len(text) > _CONTEXT_CHARACTERS or any(_stops(text))
        return has_ended and has_words(text, pattern.width - 1)

    layer = TEXT_LAYERS[kind]
    for first in range(0, len(places), _PLACES_AT_ONCE):
        check_time()
        some = places[first : first + _PLACES_AT_ONCE]
        passages = [found for at in some for found in passages_at(snapshot, at, layer, is_enough)]
        marked: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, line, word, _ in marked_in(passages, pattern) if passages else ():
            marked[number][line].add(word)
        for number, words in marked.items():
            passage = passages[number]
            for sentence in _sentences(passage, words, kind, pattern.width > 1):
                yield passage.shots[passage.centre][0], sentence


def _sentences(
    passage: Passage, marked: dict[int, set[int]], kind: TextKind.ValueType, is_phrase: bool
) -> Iterator[Sentence]:
    """Takes the marked words by their lines' numbers."""
    text, heard, is_screen = "", 0.0, kind == TEXT_KIND_SCREEN
    # Where each line starts, where a sentence may, and where one must.
    starts: list[int] = []
    cuts: list[int] = []
    breaks: list[int] = []
    # All the marks, and those in the shot at the centre.
    marks: list[Mark] = []
    own: list[Mark] = []
    for number, line in enumerate(passage.lines):
        written = " ".join(line.text.split())
        text += joint_before(written) if text and written else ""
        starts.append(len(text))
        has_paused = not is_screen and line.firsts and line.firsts[0][1] > heard
        if line.is_apart or has_paused:
            (breaks if line.is_apart else cuts).append(len(text))
        if number in marked:
            words, times = sorted(marked[number]), line.times()
            for at, (start, stop) in zip(
                words, written_at(written, line.words, words), strict=True
            ):
                marks.append((len(text) + start, len(text) + stop, *times[at]))
                if line.firsts[at][0] <= passage.centre <= line.last:
                    own.append(marks[-1])
        text, heard = text + written, line.end_seconds + _PAUSE_SECONDS
    if not is_screen:
        cuts += _stops(text)
        # A phrase that runs over the end of a sentence is quoted whole.
        for a, b in pairwise(marks if is_phrase else ()):
            if b[0] - a[1] < 4:
                cuts = [cut for cut in cuts if not a[1] < cut <= b[0]]
    cuts, done = sorted([0, *cuts, *breaks, len(text)]), 0
    for first in own:
        if first[0] < done or first[0] >= len(text):
            continue
        at = bisect_right(cuts, first[0])
        start, done = _shortened(text, cuts[at - 1], cuts[at], first, marks)
        held = [(a - start, b - start, c, d) for a, b, c, d in marks if start <= a < b <= done]
        line = passage.lines[number := bisect_right(starts, start) - 1]
        seconds = _seconds_after(line, text[starts[number] : start], first[2])
        yield Sentence(kind, passage.track, text[start:done].rstrip(), seconds, held)


def _stops(text: str) -> Iterator[int]:
    """Yields where each sentence but the first starts."""
    for stop in _STOP.finditer(text):
        start, end = stop.span()
        following = text[end : end + 1]
        if ends_sentence(text[text.rfind(" ", 0, start) + 1 : end].rstrip(), following):
            yield end + (following == " ")


def _shortened(
    text: str, start: int, stop: int, first: Mark, marks: Sequence[Mark]
) -> tuple[int, int]:
    """Cuts a long sentence down to whole words around its first mark, and those close after it."""
    if first[1] <= stop <= start + _CONTEXT_CHARACTERS:
        return start, stop
    furthest = min(stop, first[1] + _CONTEXT_CHARACTERS)
    last = max((end for _, end, _, _ in marks if end <= furthest), default=0)
    last = max(last, first[1])
    if (earliest := first[0] - _CONTEXT_CHARACTERS) > start:
        start = text.find(" ", earliest - 1, first[0]) + 1 or earliest
    if (latest := last + _CONTEXT_CHARACTERS) < stop:
        stop = space if (space := text.rfind(" ", last, latest + 1)) > 0 else latest
    return start, max(stop, last)


def _seconds_after(line: WordLine, before: str, latest: float) -> float:
    """Gives when the line's first word after the text `before` starts."""
    times = line.times()[len(words_of(before)) if before else 0 :]
    return min(times[0][0], latest) if times else latest
