"""Turns the marked-up text of a subtitle into plain lines."""

import html
import re
import unicodedata
from typing import Any

import av
from av.subtitles.subtitle import AssSubtitle, SubtitleSet

_BREAK = re.compile(r"<br\s*/?>|\\N", re.IGNORECASE)
# A ruby annotation repeats its word in another script.
_RUBY = re.compile(r"<(r[tp])\b[^<>]*>[^<]*(</\1>)?")
# Only tags that subtitles use, since "<sighs>" and "a < b" are text.
_TAG = re.compile(
    r"</?(?:[bciuv]|s|p|em|strong|font|span|div|lang|ruby|r[bt])(?:[\s.][^<>]*)?>|<\d[\d:.]*>",
    re.IGNORECASE,
)
# ASS overrides turn up in SubRip too, as do MicroDVD's.
_OVERRIDE = re.compile(r"\{(?:\\|[a-zA-Z]:)[^{}]*\}")
_ASS_BLOCK = re.compile(r"(?<!\\)(\{[^{}]*\})")
_DRAWING_SCALE = re.compile(r"\\p(\d+)")
# Controls, marks of direction, soft hyphens and zero-width spaces, but not joiners.
_UNSEEN = re.compile(
    "[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
# The fields that FFmpeg puts before the text of a decoded subtitle.
_ASS_FIELDS = 8


def tidy_lines(text: str) -> list[str]:
    """Returns the lines that have anything to see, with single spaces."""
    seen = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    return [" ".join(words) for line in seen.splitlines() if (words := line.split())]


def plain_lines(text: str) -> list[str]:
    """Reads the HTML-like markup of SubRip and WebVTT."""
    text = _BREAK.sub("\n", _OVERRIDE.sub("", text)).replace("\\h", " ")
    # Some entities need no semicolon, which would spoil "R&notes".
    bare = _TAG.sub("", _RUBY.sub("", text))
    return tidy_lines(re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), bare))


def ass_lines(text: str) -> list[str]:
    """Reads the text of an ASS event, without its overrides, comments and drawn shapes."""
    words, is_drawing = [], False
    for number, piece in enumerate(_ASS_BLOCK.split(text)):
        if number % 2:
            for scale in _DRAWING_SCALE.findall(piece):
                is_drawing = bool(scale.strip("0"))
        elif not is_drawing:
            words.append(re.sub(r"\\([{}])", r"\1", piece))
    return plain_lines("".join(words).replace("\\n", " "))


def decode_set(decoder: Any, packet: "av.Packet[Any]") -> SubtitleSet | None:
    """Returns what FFmpeg decodes, or None if the packet is damaged or shows nothing new."""
    try:
        decoded: SubtitleSet | None = decoder.decode2(packet)
    except av.FFmpegError:
        return None
    return decoded


def lines_of(decoded: SubtitleSet | None) -> list[str]:
    events = (part.ass for part in decoded or () if isinstance(part, AssSubtitle))
    texts = (event.decode(errors="replace").split(",", _ASS_FIELDS)[-1] for event in events)
    return [line for text in texts for line in ass_lines(text)]
