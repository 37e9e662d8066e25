"""Cuts whole lines into subtitle cues that are short enough to read."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import NamedTuple

from shotsift.core.records import word_spans
from shotsift.v1.records_pb2 import Caption

# Two rows of so many columns. Text with timed words is also cut by time.
ROW_COLUMNS, LONGEST_SECONDS = 42, 7
_SHORTEST_SECONDS = 0.001
# A word, or one character of a script that has no spaces, with the punctuation that follows it.
_WIDE = "\u3040-\u30ff\u3400-\u9fff"
_UNIT = re.compile(rf"[{_WIDE}][^\w\s]{{0,3}}|[^\s{_WIDE}]{{1,{ROW_COLUMNS}}}")
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


class Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    # Rows with a newline between them, and no other control character.
    text: str
    track: str


class _Unit(NamedTuple):
    """Text that stays on one row, with any space before it."""

    text: str
    start_seconds: float
    end_seconds: float


def plain(text: str) -> str:
    """Puts text on one line, without the codes that would steer a terminal."""
    return _CONTROLS.sub(" ", text).strip()


def cues_of(lines: Iterable[Caption]) -> Iterator[Cue]:
    """Takes lines by their start, and yields cues by theirs. None starts before 0."""
    waiting: list[tuple[float, int, Cue]] = []
    order = count()
    for line in lines:
        while waiting and waiting[0][0] < line.start_seconds:
            yield heappop(waiting)[2]
        for cue in _cut(line):
            heappush(waiting, (cue.start_seconds, next(order), cue))
    yield from (cue for *_, cue in sorted(waiting))


def _cut(line: Caption) -> Iterator[Cue]:
    if not (units := _timed_words(line) if line.words else _spread(line)):
        return
    longest = LONGEST_SECONDS if line.words else math.inf
    for part in _parts(units, longest):
        start, end = max(part[0].start_seconds, 0), part[-1].end_seconds
        if end > 0:
            text = "\n".join(map(_text, _rows(part)))
            yield Cue(start, max(end, start + _SHORTEST_SECONDS), text, line.track)


def _timed_words(line: Caption) -> list[_Unit]:
    ends = pairwise([0, *(end for _, end in word_spans(line))])
    texts = (_CONTROLS.sub(" ", line.text[start:end]) for start, end in ends)
    units = zip(texts, line.words, strict=True)
    return [_Unit(text, w.start_seconds, w.end_seconds) for text, w in units if text.strip()]


def _spread(line: Caption) -> list[_Unit]:
    """Shares the line's time among its words, by their lengths."""
    text = plain(line.text)
    pace = (line.end_seconds - line.start_seconds) / max(len(text), 1)
    return [
        _Unit(text[start:end], line.start_seconds + start * pace, line.start_seconds + end * pace)
        for start, end in pairwise([0, *(unit.end() for unit in _UNIT.finditer(text))])
    ]


def _parts(units: list[_Unit], longest_seconds: float) -> Iterator[list[_Unit]]:
    """Halves the text until each part fits, so that no cue is left with a last word alone."""
    is_brief = units[-1].end_seconds - units[0].start_seconds <= longest_seconds
    if len(units) == 1 or (is_brief and all(_columns(row) <= ROW_COLUMNS for row in _rows(units))):
        yield units
    else:
        for half in _halves(units, clause_bonus=0.2):
            yield from _parts(half, longest_seconds)


def _rows(units: list[_Unit]) -> list[list[_Unit]]:
    return [units] if len(units) == 1 or _columns(units) <= ROW_COLUMNS else _halves(units)


def _halves(units: list[_Unit], clause_bonus: float = 0) -> list[list[_Unit]]:
    """Cuts near the middle. A clause's end may be further off, by that share of the length."""
    whole, before, costs = sum(len(unit.text) for unit in units), 0, []
    for unit in units[:-1]:
        before += len(unit.text)
        ends_clause = unicodedata.category(unit.text[-1]) == "Po"
        costs.append(abs(before / whole - 0.5) - ends_clause * clause_bonus)
    at = costs.index(min(costs)) + 1
    return [units[:at], units[at:]]


def _text(units: list[_Unit]) -> str:
    return "".join(unit.text for unit in units).strip()


def _columns(units: list[_Unit]) -> int:
    text = _text(units)
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
