"""Chooses the frames that need not be decoded when only a few are wanted."""

import math

import av
from av.video.frame import PictureType

from shotsift.media.packets import Packet

# Frames are left out only after so many have come, each within this time of the one before.
_BRISK_FRAMES, _BRISK_SECONDS = 10, 0.19


class FrameSkipper:
    """Leaves out frames that no other refers to, and unwanted ones before a key frame.

    No time may change by that, so it waits for the first frame, which is time 0. A frame without
    a time of its own is placed by counting, so then none may be missing. In slow video any frame
    may be a whole slide. Times are on the source's own clock.
    """

    def __init__(self) -> None:
        self._brisk_frames, self._latest = 0, -math.inf
        self._has_times = True
        self._jumped_to = -math.inf
        self._key_pts: int | None = None
        self._has_whole_keys = False

    def saw(
        self, decoder: av.VideoCodecContext, frame: av.VideoFrame, shown_seconds: float | None
    ) -> None:
        """Takes each frame that comes out, and tells the decoder what to skip."""
        if shown_seconds is None or shown_seconds <= self._latest:
            self._has_times = False
        else:
            is_brisk = shown_seconds - max(self._latest, self._jumped_to) < _BRISK_SECONDS
            # With intra refresh, a key frame after the first only begins to repaint the picture.
            if frame.pts == self._key_pts and self._latest > -math.inf:
                self._has_whole_keys = frame.pict_type == PictureType.I
            self._brisk_frames = self._brisk_frames + 1 if is_brisk else 0
            self._latest = shown_seconds
        decoder.skip_frame = "NONREF" if self._skips else "DEFAULT"

    def can_wait(self, packet: Packet, tick_seconds: float, wanted_seconds: float) -> bool:
        """Says whether all frames before this one are unwanted. A key frame then replaces them."""
        if packet.pts is None:
            return False
        shown, duration = packet.pts * tick_seconds, (packet.duration or 0) * tick_seconds
        is_early = self._latest < shown < wanted_seconds + duration / 2
        waits = is_early and duration < _BRISK_SECONDS and self._skips and self._has_whole_keys
        if packet.is_keyframe:
            self._key_pts = packet.pts
            self._jumped_to = shown if waits else self._jumped_to
        return waits

    @property
    def _skips(self) -> bool:
        return self._has_times and self._brisk_frames >= _BRISK_FRAMES
