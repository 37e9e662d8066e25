"""Writes a track of cues into an MP4, as 3GPP timed text."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise

import av
from av.container import OutputContainer

from shotsift.footage.export.cues import Cue, plain
from shotsift.footage.export.subtitles import ASS_MARKUP, inert

_TICKS = 1000
# The encoder makes the track's description from an ASS header, and has defaults for all of it.
_HEADER = b"[Script Info]\nScriptType: v4.00+\n"
# A sample's length has 16 bits, and a screen has little room.
_MOST_CUES_AT_ONCE = 8

# A start, an end and what is shown between them.
_Sample = tuple[int, int, str]


class SubtitleTrack:
    def __init__(self, container: OutputContainer, name: str) -> None:
        self._container, self._samples = container, deque[_Sample]()
        self._zero_seconds, self._first_tick, self._written_ticks = 0.0, 0, 0
        self._stream = container.add_stream("mov_text")
        self._stream.codec_context.subtitle_header = _HEADER
        self._stream.time_base = self._stream.codec_context.time_base = Fraction(1, _TICKS)
        # Players differ in which of these they show.
        self._stream.metadata.update(title=plain(name), handler_name=plain(name))

    def start_cut(self, cues: Iterable[Cue], start_seconds: float, zero_seconds: float) -> None:
        """All are on the source's clock, on which the whole MP4 would start at `zero_seconds`."""
        self._zero_seconds = zero_seconds
        self._first_tick = max(self._written_ticks, self._ticks(start_seconds))
        timed = [(self._ticks(c.start_seconds), self._ticks(c.end_seconds), c.text) for c in cues]
        self._samples = deque(_stacked(timed))

    def write_until(self, seconds: float, *, is_end: bool) -> None:
        """Writes the samples that are over by then. One is cut short only at the cut's end."""
        limit = self._ticks(seconds)
        while self._samples and (self._samples[0][0] if is_end else self._samples[0][1]) < limit:
            start, end, text = self._samples.popleft()
            content = inert(text, ASS_MARKUP).encode()
            packet = av.Packet(len(content).to_bytes(2) + content)
            packet.stream, packet.time_base = self._stream, Fraction(1, _TICKS)
            packet.pts = packet.dts = start
            packet.duration = min(end, limit) - start
            self._written_ticks = min(end, limit)
            self._container.mux(packet)

    def _ticks(self, seconds: float) -> int:
        return max(self._first_tick, round((seconds - self._zero_seconds) * _TICKS))


def _stacked(cues: list[_Sample]) -> Iterator[_Sample]:
    """Samples cannot overlap, as rolling captions do, so each has all that is shown at the time."""
    waiting, shown = deque(cues), list[_Sample]()
    for start, end in pairwise(sorted({ticks for cue in cues for ticks in cue[:2]})):
        while waiting and waiting[0][0] <= start:
            shown.append(waiting.popleft())
        if shown := [cue for cue in shown if cue[1] > start]:
            yield start, end, "\n".join(cue[2] for cue in shown[-_MOST_CUES_AT_ONCE:])
