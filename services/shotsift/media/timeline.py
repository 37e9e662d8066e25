"""Makes a stream's time start at 0 and move only forward."""

_WRAP_SECONDS = 2**33 / 90_000
# A shorter hole in a transport stream is lost signal, and keeps its length. A longer one is
# a new clock.
_LONGEST_OUTAGE_SECONDS = 600.0
# Without a frame for longer than this, the source has a gap.
_GAP_SECONDS = 1.0
# Decoding order runs this far from display order at most.
_REORDER_SECONDS = 0.5


class PacketClock:
    """Splices the clocks of a stream whose timestamps may wrap, restart or jump."""

    def __init__(self) -> None:
        self.offset_seconds = 0.0
        self._expected: float | None = None
        self._shown_until = float("-inf")

    def advance(self, decode_seconds: float, show_seconds: float, duration_seconds: float) -> bool:
        """Takes a packet's raw times and updates the offset. True if a new clock starts here."""
        restarted = False
        if self._expected is not None:
            jump = decode_seconds + self.offset_seconds - self._expected
            wraps = round(jump / _WRAP_SECONDS) * _WRAP_SECONDS
            if -_REORDER_SECONDS <= jump - wraps <= _LONGEST_OUTAGE_SECONDS:
                self.offset_seconds -= wraps
            else:
                self.offset_seconds = self._shown_until - show_seconds
                restarted = True
        self._expected = decode_seconds + self.offset_seconds + duration_seconds
        shown_until = show_seconds + self.offset_seconds + duration_seconds
        self._shown_until = max(self._shown_until, shown_until)
        return restarted


class FrameClock:
    def __init__(self) -> None:
        self.origin_seconds: float | None = None
        self._last = self._expected = 0.0

    def place(self, show_seconds: float | None, duration_seconds: float) -> tuple[float, bool]:
        """A frame's time from the first frame, and whether a gap comes before it."""
        if self.origin_seconds is None:
            self.origin_seconds = show_seconds or 0.0
            seconds = 0.0
        elif show_seconds is None or round(show_seconds - self.origin_seconds, 6) <= self._last:
            seconds = round(self._expected, 6)
        else:
            seconds = round(show_seconds - self.origin_seconds, 6)
        after_gap = seconds - self._expected > _GAP_SECONDS
        self._last, self._expected = seconds, seconds + duration_seconds
        return seconds, after_gap
