"""Finds the packets of an MPEG transport stream, and the sections of tables in them."""

import itertools
import re
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

PACKET_BYTES = 188
# Blu-ray and AVCHD add a time to each packet, and some tuners keep its error correction.
_STRIDES = (PACKET_BYTES, 192, 204)
_PACKETS_TO_TELL = 5
# Enough for `is_transport_stream` to tell.
HEAD_BYTES = (_PACKETS_TO_TELL + 1) * max(_STRIDES)
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_SYNC = 0x47
_PAYLOAD_BYTES = PACKET_BYTES - 4


def is_transport_stream(head: bytes) -> bool:
    """Returns whether the bytes start an MPEG transport stream, perhaps in mid-packet."""
    return _stride_of(head) is not None


def has_long_packets(head: bytes) -> bool:
    return _stride_of(head) not in (None, PACKET_BYTES)


def plain_packets(head: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Cuts longer packets to 188 bytes, and leaves other input alone. `head` is how it starts."""
    stride = _stride_of(head)
    return chunks if stride in (None, PACKET_BYTES) else _trimmed(chunks, stride or 0)


def presentation_seconds(data: bytes, pid: int) -> Iterator[float]:
    """Yields one stream's timestamps from bytes that may start anywhere in a transport stream."""
    for match in re.finditer(re.escape(bytes([_SYNC, 0x40 | pid >> 8, pid & 255])), data):
        packet = data[match.start() : match.start() + PACKET_BYTES]
        header = _payload(packet) if len(packet) == PACKET_BYTES else b""
        if len(header) >= 14 and header.startswith(b"\0\0\1") and header[7] & 0x80:
            high, middle, low = header[9] >> 1 & 7, bits(header, 10, 16), bits(header, 12, 16)
            yield (high << 30 | middle >> 1 << 15 | low >> 1) / 90_000


class Sections:
    """Joins one PID's packets into sections. A packet may end one, and hold several more."""

    def __init__(self) -> None:
        self._partial = b""

    def take(self, packet: bytes) -> list[bytes]:
        """Gives the sound and current sections that end in this packet."""
        payload = _payload(packet)
        if not (payload and packet[1] & 0x40):
            return self._split(self._partial and self._partial + payload)
        start = 1 + payload[0]
        ended = self._split(self._partial and self._partial + payload[1:start])
        return ended + self._split(payload[start:])

    def _split(self, data: bytes) -> list[bytes]:
        sections = []
        while len(data) >= (size := 3 + bits(data, 1, 12)) and data[0] != 0xFF:
            sections.append(data[:size])
            data = data[size:]
        self._partial = b"" if data.startswith(b"\xff") else data
        return list(filter(_is_valid, sections))


def packets_of(sections: Iterable[tuple[int, bytes]]) -> bytes:
    """Puts each section into packets of its own, on the PID that comes with it."""
    packets, counters = [], dict[int, Iterator[int]]()
    for pid, section in sections:
        counter = counters.setdefault(pid, itertools.cycle(range(16)))
        payload = b"\0" + section
        for at in range(0, len(payload), _PAYLOAD_BYTES):
            head = bytes([_SYNC, (0 if at else 0x40) | pid >> 8, pid & 255, 0x10 | next(counter)])
            packets.append(head + payload[at : at + _PAYLOAD_BYTES].ljust(_PAYLOAD_BYTES, b"\xff"))
    return b"".join(packets)


def bits(data: bytes, at: int, count: int) -> int:
    """Gives the low bits of the two bytes at `at`."""
    return int.from_bytes(data[at : at + 2]) & (1 << count) - 1


def _stride_of(head: bytes) -> int | None:
    starts = ((stride, _first_packet(head[:HEAD_BYTES], stride)) for stride in _STRIDES)
    return next((stride for stride, at in starts if at is not None and at < stride), None)


def _first_packet(data: bytes, stride: int, start: int = 0) -> int | None:
    run = re.compile(b"G(?=(?:.{%d}G){%d})" % (stride - 1, _PACKETS_TO_TELL - 1), re.DOTALL)
    found = run.search(data, start)
    if not found:
        return None
    # The upper bytes of a packet's time change slowly, and may pass for the sync byte after them.
    later = (found.start() + 4, found.start() + 3) if stride == 192 else ()
    return next((at for at in later if run.match(data, at)), found.start())


def _trimmed(chunks: Iterable[bytes], stride: int) -> Iterator[bytes]:
    """After lost bytes, it goes on from the next run of packets."""
    data, at, is_in_step = b"", 0, False
    for chunk in chunks:
        data, at = data[at:] + chunk, max(0, at - len(data))
        while at + PACKET_BYTES <= len(data):
            if not is_in_step:
                found = _first_packet(data, stride, at)
                if found is None or found + HEAD_BYTES > len(data):
                    at = max(at, len(data) - HEAD_BYTES)
                    break
                at = found
            rows = np.lib.stride_tricks.sliding_window_view(
                np.frombuffer(data, np.uint8, offset=at), PACKET_BYTES
            )[::stride]
            strays = np.flatnonzero(rows[:, 0] != _SYNC)
            count, is_in_step = (int(strays[0]), False) if len(strays) else (len(rows), True)
            yield rows[:count].tobytes()
            at += count * stride


def _payload(packet: bytes) -> bytes:
    if not packet[3] & 0x10:
        return b""
    return packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]


def _is_valid(section: bytes) -> bool:
    """Checks that a table is in force, and its CRC, which is zlib's with the bits reversed."""
    is_current = len(section) >= 12 and bool(section[5] & 1)
    return is_current and zlib.crc32(section.translate(REVERSED_BITS)) == 0xFFFFFFFF
