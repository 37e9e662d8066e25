"""Parses TTML and its kin: DFXP, IMSC, EBU-TT and iTunes Timed Text.

pysubs2 takes neither frames, ticks nor `dur`, which broadcasters' files mostly use.
"""

import html
import math
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from shotsift.media.captions.cues import Cue
from shotsift.media.captions.markup import tidy_lines
from shotsift.media.captions.screen import LONGEST_SECONDS

# The root element, which may lie inside an MP4 fragment.
_DOCUMENT = re.compile(r"<((?:\w{1,20}:)?tt)\s")
_CLOCK_TIME = re.compile(r"(\d{1,9}):(\d\d?):(\d\d?(?:\.\d+)?)(?:[:;](\d{1,9})(?:\.\d+)?)?")
_OFFSET_TIME = re.compile(r"(\d{1,20}(?:\.\d+)?)(h|ms|m|s|f|t)")


def is_ttml(text: str) -> bool:
    root = _DOCUMENT.search(text)
    return bool(root and "http://www.w3.org/" in text[root.end() :])


def parse_ttml(text: str, track: str) -> list[Cue]:
    """Raises ValueError, with the cause, if the text is not TTML that can be read."""
    found = _DOCUMENT.search(text)
    if found is None:
        raise ValueError("it is not TTML")
    cues: list[Cue] = []
    # An MP4 segment has a document in each fragment. No DOCTYPE gets in to declare an entity.
    for piece in text[found.start() :].split(closing := f"</{found[1]}>"):
        if start := _DOCUMENT.search(piece):
            document = _with_ampersands_escaped(piece[start.start() :]) + closing
            try:
                root = ElementTree.fromstring(document)
                cues += _cues(root, 0.0, math.inf, _Clock(root), track)
            except (ElementTree.ParseError, RecursionError, ArithmeticError) as error:
                raise ValueError(f"its XML cannot be read: {error}") from None
    return cues


def _with_ampersands_escaped(xml: str) -> str:
    """Mends "Q&A" and HTML's entities, which converters leave in."""
    if "<![CDATA[" in xml:
        return xml
    return re.sub(r"&(?!#)(?:\w{1,8};)?", lambda found: html.escape(html.unescape(found[0])), xml)


class _Clock:
    def __init__(self, root: Element) -> None:
        stated = {_local(name): value for name, value in root.attrib.items()}
        frames = float(stated.get("frameRate", 30))
        numerator, denominator = map(float, stated.get("frameRateMultiplier", "1 1").split())
        self._frame = denominator / numerator / frames
        tick = 1 / float(stated.get("tickRate", frames if "frameRate" in stated else 1))
        self._units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": self._frame, "t": tick}
        # A second of a timecode that drops no frames lasts as long as its frames do.
        is_slow = stated.get("timeBase") == "smpte" and stated.get("dropMode") in (None, "nonDrop")
        self._second = denominator / numerator if is_slow else 1.0
        if not all(0 < unit <= 3600 for unit in (self._frame, tick, self._second)):
            raise ValueError("its rate of frames or ticks is impossible")

    def seconds(self, expression: str | None, default: float) -> float:
        if expression is None:
            return default
        if offset := _OFFSET_TIME.fullmatch(expression.strip()):
            return float(offset[1]) * self._units[offset[2]]
        if clock := _CLOCK_TIME.fullmatch(expression.strip()):
            hours, minutes, seconds, frames = map(float, clock.groups("0"))
            return (hours * 3600 + minutes * 60 + seconds) * self._second + frames * self._frame
        raise ValueError(f"{expression[:40]!r} is not a time")


def _cues(node: Element, start: float, end: float, clock: _Clock, track: str) -> Iterator[Cue]:
    end = min(end, start + clock.seconds(node.get("end"), math.inf))
    start += clock.seconds(node.get("begin"), 0.0)
    end = min(end, start + clock.seconds(node.get("dur"), math.inf))
    name = _local(node.tag)
    # A paragraph with no end may leave its times to its spans.
    has_timed_spans = end == math.inf and any(child.get("begin") for child in node)
    if name in ("tt", "body", "div") or (name == "p" and has_timed_spans):
        for child in node:
            yield from _cues(child, start, end, clock, track)
    elif name in ("p", "span") and (lines := tidy_lines("".join(_pieces(node)))):
        yield Cue(
            start, start + LONGEST_SECONDS if end == math.inf else end, "\n".join(lines), track
        )


def _pieces(node: Element) -> Iterator[str]:
    yield re.sub(r"\s+", " ", node.text or "")
    for child in node:
        if _local(child.tag) == "br":
            yield "\n"
        elif _local(child.tag) == "span" and not _is_ruby_text(child):
            yield from _pieces(child)
        yield re.sub(r"\s+", " ", child.tail or "")


def _is_ruby_text(span: Element) -> bool:
    """Returns whether it only repeats a word in another script."""
    roles = (role for name, role in span.attrib.items() if _local(name) == "ruby")
    return any(role in ("text", "textContainer", "delimiter") for role in roles)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
