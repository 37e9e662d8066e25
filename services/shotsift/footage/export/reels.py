"""A source as an editor knows it: a reel with a name, a rate and a first timecode."""

import math
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from opentimelineio.opentime import RationalTime
from xxhash import xxh32_hexdigest

from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.footage.play.originals import intact_path
from shotsift.media.files import open_file
from shotsift.media.timecode import Timecode, start_timecode
from shotsift.v1.records_pb2 import Source

DROP_FRAME_RATES = (30_000 / 1001, 60_000 / 1001)
_DEFAULT_RATE = 25.0
_RATES = sorted((24_000 / 1001, 24.0, 25.0, 30.0, 50.0, 60.0, *DROP_FRAME_RATES), reverse=True)
_NAME_CHARACTERS = 8
# In an EDL these stand for black, bars and no reel.
_RESERVED_NAMES = {"", "AX", "BL", "BLK", "BLACK", "BARS"}


@dataclass(frozen=True)
class Reel:
    """It has a `path` only if its file is intact."""

    rate: float = _DEFAULT_RATE
    drop_frame: bool = False
    first_frame: int = 0
    path: Path | None = None
    has_sound: bool = True
    length_seconds: float = 0.0
    note: str = ""
    programme: int = 0

    def label(self, time: RationalTime) -> Timecode:
        """Gives the timecode, which starts again at midnight."""
        return Timecode.of_count(round(time.value), round(self.rate), self.drop_frame)

    def time_of(self, label: Timecode) -> RationalTime:
        """Takes a label at any rate."""
        return RationalTime(label.at(round(self.rate), self.drop_frame).number, self.rate)


def reel_of(source: Source) -> Reel:
    """Opens the source's file."""
    if path := intact_path(source):
        with suppress(BadInputError), open_file(path, source.programme) as video:
            rate, base = _timecode_rate(video.frame_rate), max(1, round(video.frame_rate))
            reel = Reel(
                rate,
                False,
                0,
                path,
                video.has_sound,
                source.duration_seconds,
                programme=source.programme,
            )
            return _starting_at(reel, start_timecode(path, video), base)
    return Reel(note="the file has changed or gone, so its timecode is counted from zero")


def reel_name(name: str, key: str, taken: Container[str]) -> str:
    """Fits a name to CMX 3600. One that must be cut gets a hash of `key`, the same in each list."""
    plain = re.sub(r"[^A-Z0-9]", "", fold(name).upper())
    hashed = (plain[:4] + xxh32_hexdigest(key.encode(), seed).upper() for seed in count())
    if len(plain) <= _NAME_CHARACTERS and plain not in _RESERVED_NAMES and plain not in taken:
        return plain
    return next(cut for some in hashed if (cut := some[:_NAME_CHARACTERS]) not in taken)


def _timecode_rate(frame_rate: float) -> float:
    """Timecode has only the standard rates, so a faster video counts every second frame, or so."""
    parts = (frame_rate / step for step in range(1, 5))
    fitting = (r for part in parts for r in _RATES if math.isclose(r, part, rel_tol=0.0005))
    nearly = (rate for rate in _RATES if math.isclose(rate, frame_rate, rel_tol=0.002))
    return next(fitting, None) or min(
        nearly, key=lambda r: abs(r - frame_rate), default=_DEFAULT_RATE
    )


def _starting_at(reel: Reel, timecode: str, base: int) -> Reel:
    if not timecode:
        return reel
    label = Timecode.parse(timecode, base)
    if label is None or label.frames >= base:
        return replace(reel, note="the file's timecode is not valid, so it is counted from zero")
    reel = replace(reel, drop_frame=label.drop_frame and reel.rate in DROP_FRAME_RATES)
    return replace(reel, first_frame=round(reel.time_of(label).value))
