"""Decodes CEA-608 captions: sorts their bytes into the four channels, and has FFmpeg draw each."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import av

from shotsift.media.captions.cues import Decoder
from shotsift.media.captions.markup import decode_set, lines_of
from shotsift.media.captions.screen import Continues, adds_letters, is_unchanged

Show = Callable[[str, Sequence[str], float, Continues], None]

# A field carries two bytes with each frame of NTSC.
_PAIR_SECONDS = 1001 / 30_000
# The commands that start pop-on, roll-up or paint-on captions, and those that start text pages.
_CAPTION_MODES, _TEXT_MODES = {0x20, 0x25, 0x26, 0x27, 0x29}, {0x2A, 0x2B}
_END_OF_CAPTION = 0x2F
_SECOND_CHANNEL = 0x08


@dataclass
class _Field:
    # The channel that the next characters are for, or None if they are programme data (XDS).
    channel: int | None
    # When its next pair of bytes is due.
    free_at: float = float("-inf")


def has_content(triples: bytes) -> bool:
    """Returns whether `cc_data` has anything but padding."""
    pairs = zip(triples[::3], triples[1::3], triples[2::3], strict=False)
    return any(header & 0b100 and (first | second) & 0x7F for header, first, second in pairs)


class Line21(Decoder):
    """Reads `cc_data`: triples of a header and two bytes, as in ATSC A/53."""

    def __init__(self, show: Show) -> None:
        self._show = show
        # The channels that have shown words.
        self.tracks: set[str] = set()
        self._ticks = itertools.count()
        self.reset()

    def reset(self) -> None:
        # The second field may be joined in the middle of programme data.
        self._fields = (_Field(1), _Field(None))
        self._in_text_mode: set[int] = set()
        self._decoders: dict[int, Any] = {}

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        """Reads a packet of a caption track, which holds the bytes of many frames."""
        self.read(bytes(packet), seconds, _PAIR_SECONDS)

    def read(self, triples: bytes, seconds: float, pair_seconds: float = 0.0) -> None:
        for field in self._fields:
            field.free_at = seconds
        for at in range(0, len(triples) - 2, 3):
            # The valid bit, and a type of 0 or 1.
            if triples[at] & 0b110 == 0b100:
                number = triples[at] & 1
                field, pair = self._fields[number], triples[at + 1 : at + 3]
                self._read_pair(field, number, pair)
                field.free_at += pair_seconds

    def _read_pair(self, field: _Field, number: int, pair: bytes) -> None:
        first, second = pair[0] & 0x7F, pair[1] & 0x7F
        is_control = 0x10 <= first < 0x20
        if not (first or second) or (first < 0x20 and not pair[0].bit_count() % 2):
            return
        if is_control:
            field.channel = 1 + 2 * number + bool(first & _SECOND_CHANNEL)
        elif 0 < first < 0x10 and number:
            field.channel = None
        if field.channel is None:
            return
        command = second if is_control and first & 0x06 == 0x04 else None
        if command in _TEXT_MODES:
            self._in_text_mode.add(field.channel)
        elif command in _CAPTION_MODES:
            self._in_text_mode.discard(field.channel)
        if field.channel not in self._in_text_mode:
            continues = is_unchanged if command == _END_OF_CAPTION else adds_letters
            if is_control and first & _SECOND_CHANNEL:
                # FFmpeg knows most commands only in their first channel's form. Parity stays odd.
                pair = bytes([pair[0] ^ _SECOND_CHANNEL ^ 0x80, pair[1]])
            self._draw(field.channel, pair, field.free_at, continues)

    def _draw(self, channel: int, pair: bytes, seconds: float, continues: Continues) -> None:
        if channel not in self._decoders:
            self._decoders[channel] = av.CodecContext.create("cc_dec", "r")
            # Otherwise it gives a caption only once it is cleared, which is too late on air.
            self._decoders[channel].options = {
                "real_time": "1",
                "real_time_latency_msec": "0",
                "pkt_timebase": "1/1000",
            }
        packet = av.Packet(b"\xfc" + pair)
        packet.pts = next(self._ticks)
        if (decoded := decode_set(self._decoders[channel], packet)) is not None:
            track, lines = f"CC{channel}", lines_of(decoded)
            self._show(track, lines, seconds, continues)
            if lines:
                self.tracks.add(track)
