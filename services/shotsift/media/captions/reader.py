"""Reads all the captions of one video, as its packets and frames go by."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import av
from av.sidedata.sidedata import Type as SideData
from av.stream import Stream

from shotsift.media.captions.cues import Cue
from shotsift.media.captions.dtvcc import Dtvcc
from shotsift.media.captions.line21 import Line21, has_content
from shotsift.media.captions.store import Captions
from shotsift.media.captions.tracks import Tracks
from shotsift.media.containers import Part
from shotsift.media.timeline import PacketClock, shortest_step

# A broadcast sends a subtitle near its frames. One further off is on a clock of its own.
_NEAR_SECONDS = 30.0
# Most CEA-708 services have a twin in CEA-608, which is waited for this long.
_TWIN_SECONDS = 30.0
# A feed's picture may never come, while its teletext goes on.
_EARLY_PACKETS = 10_000


class CaptionReader:
    def __init__(self, captions: Captions, clock: PacketClock, warn: Callable[[str], None]) -> None:
        self._captions, self._clock, self._warn = captions, clock, warn
        self._line21, self._dtvcc = Line21(captions.show), Dtvcc()
        self._tracks: Tracks | None = None
        self._reported: set[str] = set()
        # Nothing has a time until the first frame has come, so these wait for it.
        self._origin_seconds: float | None = None
        self._early: deque[av.Packet[Any]] = deque(maxlen=_EARLY_PACKETS)
        self._sidecars: tuple[Sequence[Cue], float | None] = ((), None)
        self._now = 0.0
        self._carrier = ""

    def add_sidecars(self, cues: Sequence[Cue], start_seconds: float | None) -> None:
        """Takes cues that count from `start_seconds` on the source's clock, before any frame."""
        self._sidecars = cues, start_seconds
        for track in {cue.track for cue in cues}:
            self._captions.trust(track, 0.0)

    def enter(self, part: Part, from_seconds: float) -> Sequence[Stream]:
        """Returns the streams whose packets `read_packet` is to be given."""
        if self._tracks:
            self._tracks.advance(math.inf)
        self._early.clear()
        self._tracks = Tracks(
            part,
            self._captions,
            self.unread,
            partial(self._read_cc_data, "ancillary"),
            from_seconds,
        )
        return self._tracks.streams

    def read_packet(self, packet: "av.Packet[Any]") -> None:
        if self._origin_seconds is None:
            self._early.append(packet)
        else:
            self._decode(packet, self._origin_seconds, self._clock.expected_seconds)

    def _decode(self, packet: "av.Packet[Any]", origin: float, now: float | None) -> None:
        """Takes `now`, the video's time in the stream, only if its timestamps may jump."""
        due = None if packet.pts is None else float(packet.pts * packet.time_base)
        if now is not None:
            due = now if due is None else self._clock.nearest(due, now)
            due = due if abs(due - now) < _NEAR_SECONDS else now
        if self._tracks:
            self._tracks.decode(packet, self._now if due is None else due - origin)

    def read_frame(self, frame: av.VideoFrame, seconds: float, origin_seconds: float) -> None:
        assert self._tracks is not None
        if self._origin_seconds is None:
            self._origin_seconds = origin_seconds
            cues, start = self._sidecars
            # The sound may start before the picture, and players count from the earlier.
            lead = 0.0 if start is None else max(shortest_step(origin_seconds - start), 0.0)
            self._captions.add(cue.moved(-lead) for cue in cues)
            now = None if self._clock.expected_seconds is None else origin_seconds
            for packet in self._early:
                self._decode(packet, origin_seconds, now)
            self._early.clear()
        self._now = seconds
        self._tracks.advance(seconds)
        data = frame.side_data.get(SideData.A53_CC)
        if data is not None:
            self._read_cc_data("frames", bytes(data), seconds)

    def _read_cc_data(self, carrier: str, triples: bytes, seconds: float) -> None:
        # An MXF file may have its captions twice, so the first carrier with more than padding wins.
        if not self._carrier and has_content(triples):
            self._carrier = carrier
        if carrier != self._carrier:
            return
        self._line21.read(triples, seconds)
        self._dtvcc.read(triples, seconds)
        self._report_dtvcc(seconds)

    def place(self, cue: Cue, near_seconds: float) -> None:
        """Takes a cue on the source's own clock, from around `near_seconds` into the video."""
        origin = self._origin_seconds or 0.0
        start = self._clock.nearest(cue.start_seconds, origin + near_seconds) - origin
        self._captions.add([cue.moved(start - cue.start_seconds)])

    def clear_screens(self, seconds: float) -> None:
        """Ends what is shown where the video has a gap."""
        self._line21.reset()
        self._captions.clear_screens(seconds)

    def finish(self) -> None:
        if self._tracks:
            self._tracks.advance(math.inf)
        self._report_dtvcc(math.inf)

    def unread(self, track: str, cause: str) -> None:
        """Warns, once for each track."""
        if track not in self._reported:
            self._reported.add(track)
            self._warn(f"the caption track {track} is not read: {cause}")

    def _report_dtvcc(self, seconds: float) -> None:
        for service, since in sorted(self._dtvcc.services.items())[len(self._line21.tracks) :]:
            if seconds > since + _TWIN_SECONDS:
                self.unread(f"CEA-708 service {service}", "there is no decoder for CEA-708")
