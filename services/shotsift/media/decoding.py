"""Where video is decoded, and which of the decoder's steps may be left out."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from shotsift.core.errors import ShotsiftError

# Only above 720p is a frame shrunk so far that the edges of its blocks vanish.
_LARGEST_EXACT_PIXELS = 1280 * 720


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
