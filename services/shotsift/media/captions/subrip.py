"""Parses SubRip and WebVTT.

FFmpeg and pysubs2 both misread forms that are common in real files: time stamps with no hours or
no fraction, blocks between WebVTT's cues, and a last line that is a number.
"""

import re
from dataclasses import dataclass, field

from shotsift.media.captions.cues import Cue
from shotsift.media.captions.markup import plain_lines

# Machine translation leaves spaces inside a time.
_TIME = r"(?:(\d{1,6}): ?)?(\d{1,4}): ?(\d{1,2})(?:[.,:] ?(\d{1,9}))?"
_TIMING = re.compile(rf"\s*(?:\d+\s+)?{_TIME}\s*[-\u2013\u2014]{{1,3}} ?>\s*{_TIME}(?![\d:])")
_BROKEN_TIMING = re.compile(r"\s*-?\d+[:.]\d[^>]{0,40}->")


@dataclass
class Parsed:
    cues: list[Cue] = field(default_factory=list)
    # Where an HLS timestamp map puts time 0 on the video's own clock. The cues include it.
    zero_seconds: float | None = None
    # The numbers of the lines whose times cannot be read.
    bad_lines: list[int] = field(default_factory=list)


def is_subrip(text: str) -> bool:
    """Returns whether the text is SubRip or WebVTT."""
    return text.lstrip("\ufeff \t\r\n").startswith("WEBVTT") or any(
        map(_TIMING.match, text.splitlines())
    )


def parse_subrip(text: str, track: str) -> Parsed:
    parsed, zero, is_webvtt = Parsed(), 0.0, False
    blocks: list[tuple[float, float, list[str]]] = []
    lines: list[str] = []
    previous, is_apart = "", False
    for number, line in enumerate(re.split(r"\r*\n|\r", text.replace("\ufeff", "")), 1):
        if (timing := _TIMING.match(line)) or _BROKEN_TIMING.match(line):
            # The cue's number, unless that is how the cue before ends.
            if lines and lines[-1].strip().isdecimal() and (previous or is_apart):
                lines.pop()
            lines = []
            if timing:
                start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])
                blocks.append((zero + start, zero + end, lines))
            else:
                parsed.bad_lines.append(number)
        elif line.lstrip().startswith("WEBVTT"):
            is_webvtt, lines = True, []
        elif line.startswith("X-TIMESTAMP-MAP"):
            zero = _mapped_zero(line)
            parsed.zero_seconds = zero if parsed.zero_seconds is None else parsed.zero_seconds
        elif is_webvtt and not line:
            # Up to the next times come only names, notes and styles.
            lines = []
        elif line.strip():
            is_apart = bool(lines) and not previous
            lines.append(line)
        previous = line.strip()
    for start, end, lines in blocks:
        if words := plain_lines("\n".join(lines)):
            parsed.cues.append(Cue(start, end, "\n".join(words), track))
    return parsed


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")


def _mapped_zero(line: str) -> float:
    ticks, local = re.search(r"MPEGTS:(\d{1,20})", line), re.search(f"LOCAL:{_TIME}", line)
    return int(ticks[1]) / 90_000 - _seconds(*local.groups()) if ticks and local else 0.0
