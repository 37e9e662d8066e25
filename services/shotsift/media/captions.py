"""Collects a video's captions, and hands out those that were shown during a shot."""

import io
import math
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import av
from av.sidedata.sidedata import Type as SideData
from av.subtitles.subtitle import AssSubtitle

from shotsift.core.errors import BadInputError
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Caption, Shot

# How long after a live shot's end its subtitles are waited for.
LATE_SECONDS = 60
# A caption that only touches a shot, by a frame's rounding, was not shown over it.
_TOUCH_SECONDS = 0.02
_MAX_CAPTIONS_A_SHOT = 1000
_MAX_CHARACTERS = 1000
_FIELDS = {"CC1": "first", "CC3": "second"}


@dataclass
class Cue:
    start_seconds: float
    end_seconds: float
    text: str
    track: str


class Captions:
    """Holds cues, which any thread may add. Ask for shots in order, as past cues are dropped."""

    def __init__(self) -> None:
        # From when the video is known to have a track. Before, no captions means unknown.
        self.known_from_seconds = math.inf
        self._cues: list[Cue] = []
        self._lock = threading.Lock()
        self._line21: dict[str, Any] = {}
        self._on_screen: dict[str, list[Cue]] = {track: [] for track in _FIELDS}

    def add(self, cues: Iterable[Cue]) -> None:
        with self._lock:
            self._cues += cues

    def attach(self, shot: Shot, zero_seconds: float = 0.0, keep_from: float = math.inf) -> None:
        """Gives a shot its captions and their kind. Its source begins at `zero_seconds`."""
        start, end = zero_seconds + shot.start_seconds, zero_seconds + shot.end_seconds
        for caption in self.during(start, end, keep_from):
            caption.start_seconds = round(caption.start_seconds - zero_seconds, 3)
            caption.end_seconds = round(caption.end_seconds - zero_seconds, 3)
            shot.captions.append(caption)
        if self.known_from_seconds < end - _TOUCH_SECONDS:
            shot.text_kinds.append(TEXT_KIND_CAPTIONS)

    def during(
        self, start_seconds: float, end_seconds: float, keep_from: float = math.inf
    ) -> list[Caption]:
        """Drops the cues that ended before both `start_seconds` and `keep_from`."""
        after, before = start_seconds + _TOUCH_SECONDS, end_seconds - _TOUCH_SECONDS
        with self._lock:
            self._cues = [c for c in self._cues if c.end_seconds > min(after, keep_from)]
            shown = [c for c in self._cues if c.end_seconds > after and c.start_seconds < before]
        # HLS repeats a cue in each segment that it overlaps.
        distinct = {(round(c.start_seconds, 2), c.track, c.text): c for c in shown}
        return [
            Caption(
                start_seconds=round(max(cue.start_seconds, start_seconds), 3),
                end_seconds=round(min(cue.end_seconds, end_seconds), 3),
                text=cue.text[:_MAX_CHARACTERS],
                track=cue.track,
            )
            for cue in sorted(distinct.values(), key=lambda cue: cue.start_seconds)
        ][:_MAX_CAPTIONS_A_SHOT]

    def read_line21(self, frame: av.VideoFrame, seconds: float) -> None:
        """Decodes the CEA-608 captions that a frame carries."""
        data = frame.side_data.get(SideData.A53_CC)
        if data is None:
            return
        for track, field in _FIELDS.items():
            if track not in self._line21:
                self._line21[track] = av.CodecContext.create("cc_dec", "r")
                # Otherwise it gives a caption only once it is cleared, which is too late on air.
                self._line21[track].options = {
                    "data_field": field,
                    "real_time": "1",
                    "real_time_latency_msec": "0",
                    "pkt_timebase": "1/1000",
                }
            packet = av.Packet(bytes(data))
            packet.pts = round(seconds * 1000)
            if (lines := decode_lines(self._line21[track], packet)) is not None:
                self._show(track, lines, seconds)

    def clear_screen(self, seconds: float) -> None:
        self._line21.clear()
        for track in _FIELDS:
            self._show(track, [], seconds)

    def _show(self, track: str, lines: list[str], seconds: float) -> None:
        """Updates the cues on screen. A line that stays, scrolls or is being typed is one cue."""
        before, now = self._on_screen[track], []
        for line in lines:
            # A special character is sent after a plain one, which it overwrites.
            cue = next((c for c in before if line.startswith(c.text[:-1] or c.text)), None)
            if cue is None:
                self.add([cue := Cue(seconds, math.inf, line, track)])
                self.known_from_seconds = min(self.known_from_seconds, seconds)
            else:
                before.remove(cue)
                cue.text = line
            now.append(cue)
        for cue in before:
            cue.end_seconds = seconds
        self._on_screen[track] = now


def decode_lines(decoder: Any, packet: "av.Packet[Any]") -> list[str] | None:
    """Returns a packet's lines as plain text, or None if it is damaged or shows nothing new."""
    try:
        decoded = decoder.decode2(packet)
    except av.FFmpegError:
        return None
    if decoded is None:
        return None
    texts = (
        part.dialogue.decode(errors="replace") for part in decoded if isinstance(part, AssSubtitle)
    )
    lines = (line.replace("\\h", " ").split() for text in texts for line in text.splitlines())
    return [" ".join(words) for words in lines if words]


def text_cues(packet: "av.Packet[Any]", track: str, shift_seconds: float) -> Iterator[Cue]:
    """Yields the cue in a packet of a text subtitle stream, if it has one."""
    if packet.pts is not None and (lines := decode_lines(packet.stream.codec_context, packet)):
        tick = float(packet.time_base)
        start = packet.pts * tick + shift_seconds
        yield Cue(start, start + (packet.duration or 0) * tick, " ".join(lines), track)


def parse_subtitles(text: str, track: str) -> list[Cue]:
    """Parses SubRip or WebVTT. An HLS timestamp map moves the cues onto the video's own clock."""
    text, shift = text.lstrip("\ufeff \r\n"), 0.0
    ticks, local = re.search(r"MPEGTS:(\d+)", text), re.search(r"LOCAL:(\d[\d:]*\.\d+)", text)
    if "X-TIMESTAMP-MAP" in text and ticks and local:
        parts = reversed(local[1].split(":"))
        shift = int(ticks[1]) / 90_000 - sum(float(p or 0) * 60**n for n, p in enumerate(parts))
    kind = "webvtt" if text.startswith("WEBVTT") else "srt"
    try:
        with av.open(io.BytesIO(text.encode()), "r", format=kind) as container:
            packets = (packet for packet in container.demux() if packet.size)
            return [cue for packet in packets for cue in text_cues(packet, track, shift)]
    except av.FFmpegError as error:
        raise BadInputError(f"{track}: not SubRip or WebVTT subtitles") from error
