"""Counts SMPTE timecode, and reads a file's at the rate of its video."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import av

from shotsift.core.errors import BadInputError
from shotsift.media.containers import open_container
from shotsift.media.fetching import file_chunks
from shotsift.media.video import Video

DAY_SECONDS = 86_400
_LABEL = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d)([:;.])(\d{1,4})")
# The tag and the length of a timecode component's StartTimecode (SMPTE ST 377-1).
_MXF_START = re.compile(rb"\x15\x01\x00\x08(.{8})", re.DOTALL)
_MXF_HEADER_BYTES = 2**20


class Timecode(NamedTuple):
    """A label. Its `base` is the whole number of frames in one of its seconds, 30 for 29.97."""

    seconds: int
    frames: int
    base: int
    drop_frame: bool

    @classmethod
    def parse(cls, label: str, base: int) -> Self | None:
        if not (parts := _LABEL.fullmatch(label)):
            return None
        hours, minutes, seconds, frames = (int(parts[at]) for at in (1, 2, 3, 5))
        return cls(hours * 3600 + minutes * 60 + seconds, frames, base, parts[4] != ":")

    @classmethod
    def of_count(cls, count: int, base: int, drop_frame: bool) -> Self:
        """It starts again at midnight, which OpenTimelineIO does early for 29.97 non-drop."""
        dropped = base // 15 if drop_frame else 0
        tens, rest = divmod(count, 600 * base - 9 * dropped)
        count += dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped))
        return cls(count // base % DAY_SECONDS, count % base, base, drop_frame)

    @property
    def number(self) -> int:
        """The frame's number from 00:00:00:00. A label that is dropped stands for the next."""
        minutes = self.seconds // 60
        dropped = self.base // 15 if self.drop_frame else 0
        frames = max(self.frames, dropped if self.seconds % 60 == 0 and minutes % 10 else 0)
        return self.seconds * self.base + frames - dropped * (minutes - minutes // 10)

    def at(self, base: int, drop_frame: bool) -> "Timecode":
        """Gives the same second's label in another count: 10:00:00:20 at 25 is :40 at 50."""
        return Timecode(self.seconds, self.frames * base // self.base, base, drop_frame)

    def __str__(self) -> str:
        clock = f"{self.seconds // 3600:02}:{self.seconds // 60 % 60:02}:{self.seconds % 60:02}"
        return f"{clock}{';' if self.drop_frame else ':'}{self.frames:02}"


def start_timecode(path: Path, video: Video) -> str:
    """Gives the first frame's timecode, with its frames counted at the video's rate, or ""."""
    stated = Timecode.parse(video.timecode, max(1, round(video.frame_rate)))
    if stated is None or not stated.seconds:
        return video.timecode
    # A timecode track has a rate of its own. PyAV hides it, but it follows from the frame count.
    with suppress(BadInputError, av.FFmpegError):
        for count in _first_frames(path, video):
            own = stated._replace(base=round((count - stated.frames) / stated.seconds))
            if own.number == count and own.frames < own.base:
                return str(own.at(stated.base, stated.drop_frame))
    return video.timecode


def _first_frames(path: Path, video: Video) -> list[int]:
    """Gives the number that each timecode track starts at, in QuickTime or MXF."""
    if video.format_name == "mxf":
        header = b"".join(file_chunks(path, range(_MXF_HEADER_BYTES)))
        return [int.from_bytes(count) for count in _MXF_START.findall(header)]
    if not video.format_name.startswith("mov"):
        return []
    with open_container("", str(path.absolute()), {"format_whitelist": "mov"}) as mov:
        tracks = (s for s in mov.streams.data if s.metadata.get("timecode") == video.timecode)
        return [int.from_bytes(bytes(next(mov.demux(track)))[:4]) for track in tracks]
