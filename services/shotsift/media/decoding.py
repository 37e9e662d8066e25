"""Where video is decoded, and which of the decoder's steps may be left out."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from shotsift.core.errors import ShotsiftError

# Only above 720p is a frame shrunk so far that the edges of its blocks vanish.
_LARGEST_EXACT_PIXELS = 1280 * 720
# Frames are left out only after so many have come, each within this time of the one before.
_BRISK_FRAMES, _BRISK_SECONDS = 10, 0.19


class Purpose(Enum):
    SHOWING = auto()
    SCORING = auto()
    DETECTING = auto()
    # For on-screen text, which needs only a frame or two a second.
    READING = auto()


# An error in a frame that others refer to grows until the next key frame. The model notices
# that. The detector of shots does not, nor does the reader of text, which mostly stands still.
_SHORTCUTS = {
    (Purpose.SCORING, "h264"): {"skip_loop_filter": "noref"},
    (Purpose.DETECTING, "h264"): {"skip_loop_filter": "all"},
    (Purpose.DETECTING, "mpeg2video"): {"lowres": "2"},
    (Purpose.READING, "h264"): {"skip_loop_filter": "all"},
}


@dataclass(frozen=True)
class Decoding:
    """How to decode. Raises ShotsiftError if `hardware`, such as cuda or cuda:1, cannot be used."""

    purpose: Purpose
    hardware: str = ""

    def __post_init__(self) -> None:
        self.accelerator()

    def accelerator(self) -> HWAccel | None:
        return _working_accelerator(self.hardware) if self.hardware else None

    def shortcuts(self, decoder: av.VideoCodecContext) -> dict[str, str]:
        """Returns options that speed up a decoder that is not yet open, and drop no frame."""
        if decoder.is_hwaccel or decoder.width * decoder.height <= _LARGEST_EXACT_PIXELS:
            return {}
        return _SHORTCUTS.get((self.purpose, decoder.name), {})


EXACT = Decoding(Purpose.SHOWING)
FOR_SCORING = Decoding(Purpose.SCORING)


class FrameSkipper:
    """Has a decoder leave out the frames that no other refers to, while that changes no time.

    It waits for the first frame, which is time 0. A frame without a time of its own is placed by
    counting, so then none may be missing. In slow video any frame may be a whole slide.
    """

    def __init__(self) -> None:
        self._brisk_frames, self._latest = 0, -math.inf
        self._has_times = True

    def saw(self, decoder: av.VideoCodecContext, shown_seconds: float | None) -> None:
        if shown_seconds is None or shown_seconds <= self._latest:
            self._has_times = False
        else:
            is_brisk = shown_seconds - self._latest < _BRISK_SECONDS
            self._brisk_frames = self._brisk_frames + 1 if is_brisk else 0
            self._latest = shown_seconds
        skips = self._has_times and self._brisk_frames >= _BRISK_FRAMES
        decoder.skip_frame = "NONREF" if skips else "DEFAULT"


@cache
def _working_accelerator(hardware: str) -> HWAccel:
    """Opens the device at once, since a failure while a source opens would be blamed on that."""
    kind, _, device = hardware.partition(":")
    offered = {config.device_type for config in av.Codec("h264", "r").hardware_configs}
    kinds = [name for name in hwdevices_available() if name in {each.name for each in offered}]
    if kind not in kinds:
        raise ShotsiftError(
            f"--hardware-decoding: the FFmpeg in this PyAV cannot decode with {kind}; "
            f"it has {', '.join(kinds) or 'no hardware decoder'}"
        )
    try:
        accelerator = HWAccel(kind, device or None, allow_software_fallback=True)
        av.CodecContext.create("h264", "r", hwaccel=accelerator)
    except (av.FFmpegError, ValueError):
        raise ShotsiftError(
            f"--hardware-decoding: cannot open {hardware}; the device or its driver is missing"
        ) from None
    return accelerator
