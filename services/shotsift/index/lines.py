"""Makes whole lines of the text that was cut to shots: captions, sentences and lines on screen."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from shotsift.core.records import word_spans
from shotsift.v1.records_pb2 import Caption, Source, Word

_TOUCH_SECONDS = 0.05
# A sentence ends here, even without a full stop.
_PAUSE_SECONDS, _LONGEST_SENTENCE_SECONDS = 2, 30
# A channel's logo would otherwise hold back every later line.
_LONGEST_LINE_SECONDS = 3600
_FULL_STOP = re.compile(r"[.!?…。\uff01\uff1f؟।][\"'”“\u2019»)」』]*$")
# Titles, initials and "U.S.".
_ABBREVIATION = re.compile(
    r"(?:Mrs?|Ms|Dr|Prof|St|Sra?|Mme|Gen|Sen|Rep|Gov|vs|[A-HJ-Z]|(?:\w\.)+\w)\."
)
# CEA-608, in a video or in a file beside it, is typed a letter or two at a time.
_LINE21_TRACK = re.compile(r"(?i)\b(?:CC[1-4]|scc|mcc)$")
# Thai, Lao, kana and Han, with their punctuation.
UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff01-\uff5e]")


def goes_on(text: str, end_seconds: float, caption: Caption, shift: float) -> bool:
    """Says whether `caption` is that text after a cut. It may have grown, if it is being typed."""
    if abs(caption.start_seconds + shift - end_seconds) > _TOUCH_SECONDS:
        return False
    if not _LINE21_TRACK.search(caption.track):
        # Tickers and live subtitles grow by whole words, but "Gate 12" is not "Gate 1".
        more = caption.text[len(text) :]
        return caption.text.startswith(text) and (more[:1] in " " or not joint_before(more))
    # CEA-608 sends a special character after a plain one, which it overwrites.
    is_overwritten = not caption.text[len(text) - 1 : len(text)].isascii()
    return caption.text.startswith(text[: len(text) - is_overwritten])


def ends_sentence(word: str, following: str) -> bool:
    has_stopped = _FULL_STOP.search(word) and not _ABBREVIATION.fullmatch(word)
    return bool(has_stopped) and not following[:1].islower()


def joint_before(text: str) -> str:
    """Gives what stands between this text and the words before it."""
    return "" if UNSPACED.match(text) else " "


@dataclass(frozen=True)
class ShotText:
    """A shot's text. Its times count from its source's start, and `shift` is added to them."""

    source: Source
    shift: float
    start_seconds: float
    end_seconds: float
    captions: Iterable[Caption]


@dataclass(eq=False)
class Line:
    """Its caption's times are shifted. `shot` is the one in which it starts."""

    caption: Caption
    shot: ShotText
    is_whole: bool = False


def whole_lines(shots: Iterable[ShotText]) -> Iterator[Line]:
    """Takes shots in order, and yields each line once nothing can extend it, by its start."""
    joiner, end = _Joiner(), -math.inf
    for shot in shots:
        # Two files may have been given the same air time.
        if shot.start_seconds + shot.shift < end - 1:
            yield from joiner.finished(math.inf)
        joiner.add(shot)
        yield from joiner.finished(end := shot.end_seconds + shot.shift)
    yield from joiner.finished(math.inf)


class _Joiner:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, Line]] = []
        self._order = count()
        # Those that reached the last cut, and each track's unfinished sentence.
        self._shown: list[Line] = []
        self._sentences: dict[str, Line] = {}

    def add(self, shot: ShotText) -> None:
        before, self._shown = self._shown, []
        for caption in shot.captions:
            if caption.words:
                self._add_words(caption, shot)
                continue
            same = (line for line in before if _is_same(line.caption, caption, shot.shift))
            # Of "No" and "No way", each goes on as itself.
            if line := max(same, key=lambda line: len(line.caption.text), default=None):
                before.remove(line)
            else:
                line = self._start(caption, shot, caption.start_seconds)
            line.caption.text = caption.text
            line.caption.end_seconds = round(caption.end_seconds + shot.shift, 3)
            self._shown.append(line)
        for line in before:
            line.is_whole = True

    def finished(self, seconds: float) -> Iterator[Line]:
        """Yields the lines that are known to be whole once the shots have come this far."""
        for line in self._shown:
            line.is_whole = (
                line.caption.end_seconds < seconds - 2 * _TOUCH_SECONDS
                or line.caption.start_seconds < seconds - _LONGEST_LINE_SECONDS
            )
        self._shown = [line for line in self._shown if not line.is_whole]
        for line in self._sentences.values():
            line.is_whole |= line.caption.end_seconds < seconds - _LONGEST_SENTENCE_SECONDS
        while self._waiting and self._waiting[0][2].is_whole:
            yield heappop(self._waiting)[2]

    def _add_words(self, caption: Caption, shot: ShotText) -> None:
        written = 0
        for word, (start, end) in zip(caption.words, word_spans(caption), strict=True):
            times = (round(at + shot.shift, 3) for at in (word.start_seconds, word.end_seconds))
            word = Word(text=word.text, start_seconds=next(times), end_seconds=next(times))
            line = self._sentences.get(caption.track)
            if line is None or line.is_whole or _ends_before(line.caption, word):
                if line:
                    line.is_whole = True
                line = self._start(caption, shot, word.start_seconds - shot.shift)
                self._sentences[caption.track], written = line, start
            elif not written:
                line.caption.text += joint_before(word.text)
            line.caption.text += caption.text[written:end]
            line.caption.end_seconds, written = word.end_seconds, end
            line.caption.words.append(word)

    def _start(self, like: Caption, shot: ShotText, seconds: float) -> Line:
        start = round(seconds + shot.shift, 3)
        place = like.place if like.HasField("place") else None
        caption = Caption(start_seconds=start, track=like.track, kind=like.kind, place=place)
        heappush(self._waiting, (start, next(self._order), line := Line(caption, shot)))
        return line


def _is_same(line: Caption, caption: Caption, shift: float) -> bool:
    is_same_track = line.track == caption.track and line.kind == caption.kind
    return is_same_track and goes_on(line.text, line.end_seconds, caption, shift)


def _ends_before(sentence: Caption, word: Word) -> bool:
    return (
        ends_sentence(sentence.words[-1].text.strip(), word.text.lstrip())
        or word.start_seconds - sentence.end_seconds > _PAUSE_SECONDS
        or word.end_seconds - sentence.start_seconds > _LONGEST_SENTENCE_SECONDS
    )
