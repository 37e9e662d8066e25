"""Parses a subtitle file of any format, which its content tells."""

import io
import re
from collections.abc import Sequence
from itertools import pairwise

import av

from shotsift.media.captions.cues import Cue
from shotsift.media.captions.line21 import Line21
from shotsift.media.captions.markup import ass_lines
from shotsift.media.captions.screen import LONGEST_SECONDS, Continues, Screen
from shotsift.media.captions.subrip import Parsed, is_subrip, parse_subrip
from shotsift.media.captions.ttml import is_ttml, parse_ttml

_LINE21_FORMATS = {"Scenarist_SCC": "scc", "File Format=MacCaption": "mcc"}
_OTHER_FORMATS = {
    "sami": r"(?i)^<sami",
    "microdvd": r"^\{\d+\}\{\d+\}",
    "ssa": r"(?i)\[V4 Styles\]",
    "ass": r"(?i)\[Events\]",
}
_CUT_SHORT = (r"(?m)^Dialogue:(?:[^,\n]*,){0,8}[^,\n]*$", "")
# What pysubs2 would misread, refuse, or take minutes over.
_REPAIRS = {
    "sami": [(r"(?i)<p\b", "<br><p"), (r"\Z", "</sami>")],
    "microdvd": [(r"^\{0\}\{0\}(?=[\d.]+\s)", "{1}{1}"), (r"(?m)^(.{1000}).+", r"\1")],
    "ssa": [_CUT_SHORT],
    "ass": [_CUT_SHORT],
}
_USUAL_RATE = 25.0
_LONGEST_MILLISECONDS, _LAST_MILLISECONDS = int(LONGEST_SECONDS * 1000), 4000


def parse_subtitles(text: str, track: str, frame_rate: float = _USUAL_RATE) -> Parsed:
    """Returns the cues in order. Raises ValueError, with the cause, for other text."""
    start = text.lstrip("\ufeff \t\r\n")
    kind = next((kind for mark, kind in _LINE21_FORMATS.items() if start.startswith(mark)), None)
    if kind:
        parsed = Parsed(_line21_cues(start, kind, track))
    elif is_subrip(text):
        parsed = parse_subrip(text, track)
    elif is_ttml(text):
        parsed = Parsed(parse_ttml(text, track))
    else:
        parsed = Parsed(_other_cues(start, track, frame_rate))
    parsed.cues.sort(key=lambda cue: cue.start_seconds)
    return parsed


def _other_cues(text: str, track: str, frame_rate: float) -> list[Cue]:
    """Reads ASS, SSA, SAMI and MicroDVD."""
    import pysubs2

    kind = next((kind for kind, mark in _OTHER_FORMATS.items() if re.search(mark, text)), None)
    if kind is None:
        raise ValueError("it is in no subtitle format that is read")
    text = re.sub(r"\r\n?", "\n", text)
    for pattern, replacement in _REPAIRS[kind]:
        text = re.sub(pattern, replacement, text)
    # MicroDVD counts frames, and may give their rate as its first cue.
    rate = None if re.match(r"\{1\}\{1\}[\d.]+\s", text) else frame_rate
    try:
        events = pysubs2.SSAFile.from_string(text, kind, rate)
    except (pysubs2.Pysubs2Error, ValueError, LookupError, TypeError, OverflowError):
        raise ValueError(f"it is not valid {kind.upper()}") from None
    if kind == "sami":
        # A cue lasts until the next, and pysubs2 guesses. Each language may start again from 0.
        for event, following in pairwise(events):
            gap = following.start - event.start
            event.duration = min(gap, _LONGEST_MILLISECONDS) if gap >= 0 else _LAST_MILLISECONDS
    return [
        Cue(event.start / 1000, event.end / 1000, "\n".join(lines), track)
        for event in events
        if not event.is_comment and (lines := ass_lines(event.text))
    ]


def _line21_cues(text: str, kind: str, track: str) -> list[Cue]:
    cues: list[Cue] = []
    screens: dict[str, Screen] = {}

    def show(channel: str, lines: Sequence[str], seconds: float, continues: Continues) -> None:
        name = track if channel == "CC1" else f"{track}.{channel}"
        screens.setdefault(name, Screen(name, cues.append)).show(lines, seconds, continues)

    decoder = Line21(show)
    # FFmpeg takes SCC's timecode for the time, but one that drops no frames runs slow.
    pace = 1.001 if kind == "scc" and not re.search(r"\d[;.]\d\d\s", text) else 1.0
    try:
        with av.open(io.BytesIO(text.encode()), "r", format=kind) as file:
            for packet in file.demux():
                if packet.size and packet.pts is not None:
                    decoder.decode(packet, float(packet.pts * packet.time_base) * pace)
    except av.FFmpegError:
        raise ValueError(f"it is not valid {kind.upper()}") from None
    return cues
