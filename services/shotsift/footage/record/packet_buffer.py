"""Holds a connection's packets until the shot that they belong to is known."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from shotsift.footage.record.chunks import LONGEST_GOP_SECONDS, Chunk, Display, RecordedPacket
from shotsift.footage.record.codecs import Codec
from shotsift.media.packets import Decoder, TimedPacket
from shotsift.media.video import Video
from shotsift.v1.records_pb2 import Shot

_CHUNK_SECONDS = 4
# Reached only by a shot of minutes, whose start is then lost.
_MAX_HELD_BYTES = 512 * 2**20
_SLACK_SECONDS = 1e-3


class PacketBuffer:
    """Cuts chunks as each shot ends, so that a shot can be played as soon as it can be found."""

    def __init__(self, video: Video) -> None:
        video.taps.append(self._add)
        self._video = video
        # On the video's clock. Some that were stored are held, in case a new source needs them.
        self._fresh: deque[RecordedPacket] = deque()
        self._stored: list[RecordedPacket] = []
        self._fresh_bytes = 0
        self._codecs: dict[bool, tuple[Decoder, Codec]] = {}
        self._next_seconds: float | None = None
        self._has_times = False
        self._source_id, self._chunks = "", 0

    def cut(self, shot: Shot, zero_seconds: float) -> list[Chunk]:
        """Returns the packets since the last cut as chunks, with times from `zero_seconds`."""
        video = self._video
        zero = zero_seconds + (video.origin_seconds or 0.0)
        units = list(self._fresh)
        if shot.source_id != self._source_id:
            units = needed_from([*self._stored, *units], zero + shot.start_seconds)
            self._source_id, self._chunks, self._stored = shot.source_id, 0, []
        groups, early_sound = _grouped(units)
        self._fresh = deque(early_sound)
        self._fresh_bytes = sum(len(unit.data) for unit in early_sound)
        stored = [*self._stored, *(unit for group in groups for unit in group)]
        self._stored = needed_from(stored, zero + shot.end_seconds)
        display = Display(
            video.frame_rate, video.rotation, video.forced_pixel_aspect, video.has_sound
        )
        chunks = []
        for group in groups:
            self._chunks += 1
            moved = [unit._replace(seconds=round(unit.seconds - zero, 6)) for unit in group]
            chunks.append(Chunk(shot.source_id, self._chunks, display, moved))
        return chunks

    def _add(self, timed: TimedPacket) -> None:
        packet, seconds = timed.packet, timed.seconds
        if seconds is None:
            # Raw video has no times, and its frames are counted from the first key frame.
            if timed.is_sound or (self._next_seconds is None and not packet.is_keyframe):
                return
            seconds = self._next_seconds or 0.0
        if not timed.is_sound:
            self._next_seconds = seconds + timed.duration_seconds
            # Where there are times, a packet without one is a second field, and starts nothing.
            self._has_times |= timed.seconds is not None
        self._fresh.append(
            RecordedPacket(
                self._codec(timed),
                bytes(packet),
                seconds,
                round(timed.duration_seconds, 6),
                is_timed=timed.seconds is not None,
                is_key=packet.is_keyframe and (timed.seconds is not None or not self._has_times),
                restarts=timed.restarts,
            )
        )
        self._fresh_bytes += packet.size
        while self._fresh_bytes > _MAX_HELD_BYTES:
            self._fresh_bytes -= len(self._fresh.popleft().data)

    def _codec(self, timed: TimedPacket) -> Codec:
        decoder, codec = self._codecs.get(timed.is_sound, (None, None))
        if codec is None or decoder is not timed.decoder:
            codec = Codec.of(timed.decoder)
        if timed.packet.has_sidedata("new_extradata"):
            extradata = bytes(timed.packet.get_sidedata("new_extradata"))
            codec = replace(codec, extradata_hex=extradata.hex())
        self._codecs[timed.is_sound] = timed.decoder, codec
        return codec


def needed_from(units: Sequence[RecordedPacket], seconds: float) -> list[RecordedPacket]:
    """Returns the packets that are needed to play from `seconds` on."""
    first = 0
    for number, unit in enumerate(units):
        is_start = unit.is_key or unit.seconds < seconds - LONGEST_GOP_SECONDS
        if is_start and not unit.codec.is_sound and unit.seconds <= seconds + _SLACK_SECONDS:
            first = number
    return [
        unit
        for number, unit in enumerate(units)
        if (unit.seconds > seconds - 1 if unit.codec.is_sound else number >= first)
    ]


def _grouped(
    units: Sequence[RecordedPacket],
) -> tuple[list[list[RecordedPacket]], list[RecordedPacket]]:
    """Groups video with the sound of its time. Also returns sound whose video is yet to come."""
    groups: list[list[RecordedPacket]] = []
    for unit in (unit for unit in units if not unit.codec.is_sound):
        if not groups or unit.seconds - groups[-1][0].seconds >= _CHUNK_SECONDS:
            groups.append([])
        groups[-1].append(unit)
    ends = list(accumulate((max(u.seconds + u.duration_seconds for u in g) for g in groups), max))
    groups.append([])
    for unit in (unit for unit in units if unit.codec.is_sound):
        groups[bisect_right(ends, unit.seconds)].append(unit)
    return groups[:-1], groups[-1]
