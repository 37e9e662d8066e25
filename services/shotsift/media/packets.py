"""Packets and pictures with their times, as they pass from a source to a clip or a recording."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import av

Packet: TypeAlias = "av.Packet[Any]"
Decoder: TypeAlias = av.VideoCodecContext | av.AudioCodecContext


@dataclass(frozen=True)
class TimedPacket:
    """A packet of video or sound. It has no time if its stream gives it none."""

    packet: Packet
    decoder: Decoder
    seconds: float | None
    duration_seconds: float
    # Whether a new clock starts here.
    restarts: bool = False

    @property
    def is_sound(self) -> bool:
        return isinstance(self.decoder, av.AudioCodecContext)


@dataclass(frozen=True)
class Picture:
    """A frame as it was decoded. Times are seconds from the source's first frame."""

    decoded: av.VideoFrame
    seconds: float
    duration_seconds: float
    after_gap: bool
    pixel_aspect: float
    # Degrees anticlockwise, to show it upright.
    rotation: float
    frame_rate: float
    has_sound: bool

    @property
    def quarter_turns(self) -> int:
        return round(self.rotation / 90) % 4


def sound_packet(packet: Packet, decoder: av.AudioCodecContext) -> TimedPacket:
    """Wraps a packet of sound, with its time on the stream's own clock."""
    tick = float(packet.time_base)
    seconds = None if packet.pts is None else packet.pts * tick
    return TimedPacket(packet, decoder, seconds, (packet.duration or 0) * tick)
