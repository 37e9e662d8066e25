"""Reads a video's subtitle files, and lines their times up with it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.captions.cues import Cue, track_name
from shotsift.media.captions.encoding import decode
from shotsift.media.captions.formats import parse_subtitles
from shotsift.media.captions.sidecars import Sidecar, find_sidecars
from shotsift.media.captions.subrip import Parsed
from shotsift.media.timeline import shortest_step

# The first sound or picture of an HLS recording lies about this near its map's time 0.
_MAP_SLACK_SECONDS = 0.5
# A first cue this late goes by a timecode that the video has lost.
_NEARLY_AN_HOUR = 3500


@dataclass(frozen=True)
class Timing:
    """What a video says of its own times. The start is on its own clock."""

    start_seconds: float
    duration_seconds: float
    frame_rate: float
    timecode: str


def read_sidecars(video: Path, timing: Timing, warn: Callable[[str], None]) -> list[Cue]:
    """Returns their cues, with times that count from the start of the file."""
    cues: list[Cue] = []
    tracks: set[str] = set()
    for sidecar in find_sidecars(video):
        name = sidecar.path.relative_to(video.parent)
        ending = re.sub("(?i)forced", "forced", sidecar.ending.encode(errors="replace").decode())
        tracks.add(track := track_name(ending, tracks, forced="foreign" in sidecar.tags))
        try:
            parsed, guess = _parse(sidecar, track, timing.frame_rate)
            cues += _lined_up(parsed, timing)
        except ValueError as error:
            warn(f"{video}: the subtitles in {name} are not read: {error}")
            continue
        if guess:
            warn(f"{video}: {name} is not Unicode, and is taken to be {guess}; "
                 "if that is wrong, save it as UTF-8")  # fmt: skip
        if bad := parsed.bad_lines:
            warn(f"{video}: cues in {name} whose times cannot be read: "
                 f"{len(bad)}, the first at line {bad[0]}")  # fmt: skip
    return cues


def _parse(sidecar: Sidecar, track: str, frame_rate: float) -> tuple[Parsed, str]:
    if sidecar.problem:
        raise ValueError(sidecar.problem)
    try:
        with sidecar.path.open("rb") as file:
            data = file.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from error
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB")
    text, guess = decode(data, sidecar.tags)
    parsed = parse_subtitles(text, track, frame_rate) if text.strip() else Parsed()
    if not parsed.cues:
        raise ValueError("it has no words")
    return parsed, guess


def _lined_up(parsed: Parsed, timing: Timing) -> list[Cue]:
    first, last = parsed.cues[0].start_seconds, parsed.cues[-1].start_seconds
    zero, length = 0.0, timing.duration_seconds
    if parsed.zero_seconds is not None:
        # A map that points past the video's start is for a clock that it has since lost.
        since_zero = shortest_step(timing.start_seconds - parsed.zero_seconds)
        zero = parsed.zero_seconds + (since_zero if since_zero > -_MAP_SLACK_SECONDS else 0)
    elif 0 < length < last:
        # Broadcasters' files go by the timecode, which often starts at 01:00:00:00 or 10:00:00:00.
        timecode = _timecode_seconds(timing)
        zero = timecode if first >= timecode - 1 else 0.0
        if first - zero > min(length, _NEARLY_AN_HOUR) and last - zero > length:
            raise ValueError(f"their times, {first:.0f} to {last:.0f} s, run past the video's end")
    return [cue.moved(-zero) for cue in parsed.cues]


def _timecode_seconds(timing: Timing) -> float:
    stated = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timing.timecode)
    if stated is None:
        return 0.0
    hours, minutes, seconds, frames = (int(stated[n]) for n in (1, 2, 3, 5))
    # At 29.97 frames a second, a timecode that drops no frames runs slow.
    pace = max(round(timing.frame_rate), 1) / timing.frame_rate if stated[4] == ":" else 1
    return (hours * 3600 + minutes * 60 + seconds) * pace + frames / timing.frame_rate
