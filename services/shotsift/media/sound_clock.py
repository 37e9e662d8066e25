"""Puts sound on the video's spliced clock."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from shotsift.media.packets import TimedPacket
from shotsift.media.timeline import PacketClock, shortest_step

_JUMP_SECONDS, _OVERLAP_SECONDS = 0.5, 0.05
# The two streams meet a splice within this time of each other.
_SPLICE_SECONDS = 1.0
_FARTHEST_FROM_VIDEO_SECONDS = 60.0
_MAX_WAITING = 10_000


class SoundClock:
    """Retimes sound. At a splice either stream may jump first, so sound waits for its own jump."""

    def __init__(self, video: PacketClock) -> None:
        # Packets that are still on the sound's own clock.
        self.waiting: deque[TimedPacket] = deque(maxlen=_MAX_WAITING)
        self._video = video
        self._offset_seconds = 0.0
        self._expected: float | None = None
        self._splice_seen: float | None = None

    def release(self) -> Iterator[TimedPacket]:
        """Yields the waiting packets whose time on the video's clock is known by now."""
        while self.waiting and (now := self._video.expected_seconds) is not None:
            sound, splice = self.waiting[0], self._video.spliced_at_seconds
            seconds, is_behind = self._following(sound), splice != self._splice_seen
            # After a mere slip of the clock, the sound's own jump is too small to be noticed.
            slip = shortest_step(self._video.offset_seconds - self._offset_seconds)
            rejoin_at = (splice or 0) + (abs(slip) >= _JUMP_SECONDS) * _SPLICE_SECONDS
            restarts = seconds is None or (is_behind and seconds >= rejoin_at)
            if restarts:
                if not is_behind and self._expected and now < self._expected + _SPLICE_SECONDS:
                    return
                seconds, is_behind = self._rejoin(sound, now), False
            self.waiting.popleft()
            if seconds is not None:
                self._expected = seconds + sound.duration_seconds
                # Sound that outlasts its video would lie over that of the next clock.
                if not is_behind or seconds < (splice or 0):
                    yield replace(sound, seconds=seconds, restarts=restarts)

    def _following(self, sound: TimedPacket) -> float | None:
        if sound.seconds is None or self._expected is None:
            return self._expected
        step = shortest_step(sound.seconds + self._offset_seconds - self._expected)
        return self._expected + step if -_OVERLAP_SECONDS < step < _JUMP_SECONDS else None

    def _rejoin(self, sound: TimedPacket, now_seconds: float) -> float | None:
        if sound.seconds is None:
            return None
        seconds = self._video.nearest(sound.seconds, now_seconds)
        if abs(seconds - now_seconds) > _FARTHEST_FROM_VIDEO_SECONDS:
            return None
        self._offset_seconds = seconds - sound.seconds
        self._splice_seen = self._video.spliced_at_seconds
        return seconds
