"""Makes a stream's time start at 0 and move only forward."""

WRAP_SECONDS = 2**33 / 90_000
# A shorter hole in a transport stream is lost signal, and keeps its length. A longer one is
# a new clock.
LONGEST_OUTAGE_SECONDS = 600.0
# Without a frame for longer than this, after so many at a steady pace, the source has a gap.
# Slides and screen recordings never keep that pace, and their frames last until the next.
_GAP_SECONDS = 1.0
_STEADY_FRAMES = 10
# Decoding order runs this far from display order at most.
_REORDER_SECONDS = 0.5


def shortest_step(seconds: float) -> float:
    """Returns a difference between timestamps without any wraps of their 33 bits."""
    return seconds - round(seconds / WRAP_SECONDS) * WRAP_SECONDS


class PacketClock:
    """Splices the clocks of a stream whose timestamps may wrap, restart or jump."""

    def __init__(self) -> None:
        self.offset_seconds = 0.0
        # When the next packet is due, and where the newest clock began.
        self.expected_seconds: float | None = None
        self.spliced_at_seconds: float | None = None
        # Roughly where the first packet lies, if the stream is not read from its start.
        self.joined_at_seconds: float | None = None
        # Set if the next packet is known to start a new clock: the length of the hole before it.
        self.splice_after_seconds: float | None = None
        self._shown_until = float("-inf")

    def advance(
        self,
        decode_seconds: float,
        show_seconds: float,
        duration_seconds: float,
        *,
        is_key: bool = False,
    ) -> bool:
        """Updates the offset from a packet's raw times. Returns whether a new clock starts."""
        restarted, hole, self.splice_after_seconds = False, self.splice_after_seconds, None
        if self.expected_seconds is not None:
            jump = decode_seconds + self.offset_seconds - self.expected_seconds
            if hole is None and -_REORDER_SECONDS <= shortest_step(jump) <= LONGEST_OUTAGE_SECONDS:
                self.offset_seconds -= jump - shortest_step(jump)
                # A key frame comes after all before it, so here the clock has slipped back.
                overlap = self._shown_until - show_seconds - self.offset_seconds
                if is_key and 0.9 * duration_seconds < overlap <= 2 * _REORDER_SECONDS:
                    self.offset_seconds += overlap
                    self.spliced_at_seconds = self._shown_until
            else:
                self.spliced_at_seconds, restarted = self._shown_until + (hole or 0.0), True
                self.offset_seconds = self.spliced_at_seconds - show_seconds
        elif self.joined_at_seconds is not None:
            self.offset_seconds = self.nearest(show_seconds, self.joined_at_seconds) - show_seconds
        self.expected_seconds = decode_seconds + self.offset_seconds + duration_seconds
        shown_until = show_seconds + self.offset_seconds + duration_seconds
        self._shown_until = max(self._shown_until, shown_until)
        return restarted

    def nearest(self, raw_seconds: float, near_seconds: float) -> float:
        """Puts a raw time on the spliced clock, in the wrap that is closest to `near_seconds`."""
        return near_seconds + shortest_step(raw_seconds + self.offset_seconds - near_seconds)


class FrameClock:
    def __init__(self) -> None:
        self.origin_seconds: float | None = None
        self._last = self._expected = 0.0
        self._steady_frames = 0

    def place(self, show_seconds: float | None, duration_seconds: float) -> tuple[float, bool]:
        """Returns a frame's time from the first frame, and whether a gap comes before it."""
        if self.origin_seconds is None:
            self.origin_seconds = show_seconds or 0.0
            seconds = 0.0
        elif show_seconds is None or round(show_seconds - self.origin_seconds, 6) <= self._last:
            seconds = round(self._expected, 6)
        else:
            seconds = round(show_seconds - self.origin_seconds, 6)
        late = seconds - self._expected
        after_gap = late > _GAP_SECONDS and self._steady_frames >= _STEADY_FRAMES
        is_brisk = seconds - self._last < _GAP_SECONDS or after_gap
        self._steady_frames = self._steady_frames + 1 if is_brisk else 0
        self._last, self._expected = seconds, seconds + duration_seconds
        return seconds, after_gap
