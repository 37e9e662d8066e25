"""Writes cues as SubRip or WebVTT, in which no text can be taken for markup.

pysubs2 is not used, as it holds a whole file in memory and writes `<b>` and `-->` as they are.
"""

import html
import re
from collections.abc import Iterable, Iterator

from shotsift.footage.export.cues import Cue

# Override blocks and escapes, which players take from ASS in any format.
_ASS = r"[{}]|\\(?=[Nnh])"
ASS_MARKUP = re.compile(_ASS)
_SUBRIP_MARKUP = re.compile(rf"{_ASS}|<(?=\s*/?\s*[A-Za-z][^<]*>|/?[A-Za-z])|(?<=--)>")
_FULL_WIDTH = 0xFEE0


def inert(text: str, markup: re.Pattern[str]) -> str:
    """Puts its full-width twin in place of each mark, for formats that have no escapes."""
    return markup.sub(lambda mark: chr(ord(mark[0]) + _FULL_WIDTH), text)


def subrip(cues: Iterable[Cue]) -> Iterator[str]:
    for number, cue in enumerate(cues, 1):
        yield f"{number}\n{_times(cue, ',')}\n{inert(cue.text, _SUBRIP_MARKUP)}\n\n"


def webvtt(cues: Iterable[Cue]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues:
        yield f"{_times(cue, '.')}\n{html.escape(inert(cue.text, ASS_MARKUP), quote=False)}\n\n"


def _times(cue: Cue, point: str) -> str:
    def stamp(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start_seconds)} --> {stamp(cue.end_seconds)}"
