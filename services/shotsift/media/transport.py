"""Reads the tables of an MPEG transport stream, which PyAV does not expose."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

PACKET_BYTES = 188
# Enough for `is_transport_stream` to tell.
HEAD_BYTES = 6 * PACKET_BYTES
_PAT_PID, _SDT_PID = 0x00, 0x11
_PAT, _PMT, _SDT = 0x00, 0x02, 0x42
# MPEG-1, MPEG-2, MPEG-4, H.264, JPEG 2000, HEVC, VVC, AVS and VC-1.
_VIDEO_TYPES = {0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xEA}
_SERVICE_DESCRIPTOR = 0x48
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@dataclass(frozen=True)
class VideoTrack:
    pid: int
    stream_type: int


@dataclass(frozen=True)
class Listed:
    """A stream as its programme's table lists it."""

    pid: int
    stream_type: int
    # The tag and the body of each.
    descriptors: tuple[tuple[int, bytes], ...]


def is_transport_stream(head: bytes) -> bool:
    """Returns whether the bytes start an MPEG transport stream, perhaps in mid-packet."""
    return any(head[at::PACKET_BYTES][:5] == b"\x47" * 5 for at in range(PACKET_BYTES))


def presentation_seconds(data: bytes, pid: int) -> Iterator[float]:
    """Yields one stream's timestamps from bytes that may start anywhere in a transport stream."""
    for match in re.finditer(re.escape(bytes([0x47, 0x40 | pid >> 8, pid & 255])), data):
        packet = data[match.start() : match.start() + PACKET_BYTES]
        header = _payload(packet) if len(packet) == PACKET_BYTES else b""
        if len(header) >= 14 and header.startswith(b"\0\0\1") and header[7] & 0x80:
            high, middle, low = header[9] >> 1 & 7, _bits(header, 10, 16), _bits(header, 12, 16)
            yield (high << 30 | middle >> 1 << 15 | low >> 1) / 90_000


class Tables:
    """Follows which programmes there are, their names and their video.

    Packets are found by their headers, and the checksum weeds out look-alikes. That needs no
    alignment, so lost bytes do no harm.
    """

    def __init__(self) -> None:
        self.video: dict[int, VideoTrack | None] = {}
        self.names: dict[int, str] = {}
        # Each programme's streams, in the order of its table.
        self.streams: dict[int, list[Listed]] = {}
        self._pmt_pids: dict[int, int] = {}
        self._partial: dict[int, bytes] = {}
        self._partial_packets: dict[int, bytes] = {}
        self._packets: dict[tuple[int, int], bytes] = {}
        self._last_section: dict[int, bytes] = {}
        self._unscanned = b""
        self._watch()

    def programmes(self) -> list[int]:
        """Returns the numbers of the programmes that have video."""
        return sorted(number for number in self._pmt_pids if self.video.get(number))

    def chosen(self, programme: int) -> int:
        """Returns the programme's number, taking 0 to mean the first that has video."""
        return programme or next(iter(self.programmes()), 0)

    def track_of(self, programme: int) -> VideoTrack | None:
        return self.video.get(self.chosen(programme))

    def is_whole(self) -> bool:
        return bool(self._pmt_pids) and self._pmt_pids.keys() <= self.video.keys()

    def packets(self) -> bytes:
        """Returns the newest PAT and PMTs, from which a demuxer can start at once."""
        return b"".join(packets for _, packets in sorted(self._packets.items()))

    def scan(self, chunk: bytes) -> Iterator[int]:
        """Yields where in `chunk` each packet starts that changes a table."""
        data, held = self._unscanned + chunk, len(self._unscanned)
        self._unscanned, at = b"", 0
        while match := self._headers.search(data, at):
            packet = data[match.start() : match.start() + PACKET_BYTES]
            if len(packet) < PACKET_BYTES:
                self._unscanned = packet
                return
            at = match.start() + 1
            if self._take(packet):
                yield max(0, match.start() - held)
        self._unscanned = data[-2:]

    def _watch(self) -> None:
        pids = {_PAT_PID, _SDT_PID, *self._pmt_pids.values()}
        heads = (bytes([flags | p >> 8, p & 255]) for p in pids for flags in (0, 0x20, 0x40, 0x60))
        self._headers = re.compile(b"\x47(?:" + b"|".join(map(re.escape, heads)) + b")")

    def _take(self, packet: bytes) -> bool:
        pid, payload = _bits(packet, 1, 13), _payload(packet)
        if not payload:
            return False
        if packet[1] & 0x40:
            self._partial[pid], self._partial_packets[pid] = payload[1 + payload[0] :], packet
        elif pid in self._partial:
            self._partial[pid] += payload
            self._partial_packets[pid] += packet
        else:
            return False
        data = self._partial[pid]
        if len(data) < 3 or len(data) < 3 + _bits(data, 1, 12):
            return False
        section = self._partial.pop(pid)[: 3 + _bits(data, 1, 12)]
        if section == self._last_section.get(pid) or not _is_valid(section):
            return False
        self._last_section[pid] = section
        self._read(pid, section)
        return True

    def _read(self, pid: int, section: bytes) -> None:
        table, number, body = section[0], _bits(section, 3, 16), section[8:-4]
        if table == _SDT:
            self.names |= dict(_service_names(body[3:]))
        elif table == _PAT:
            self._packets[_PAT, 0] = self._partial_packets[pid]
            pairs = (
                (_bits(body, at, 16), _bits(body, at + 2, 13)) for at in range(0, len(body), 4)
            )
            self._pmt_pids = {programme: pmt for programme, pmt in pairs if programme}
            self._watch()
        elif table == _PMT:
            self._packets[_PMT, number] = self._partial_packets[pid]
            self.streams[number] = streams = list(_streams(body))
            tracks = (
                VideoTrack(s.pid, s.stream_type) for s in streams if s.stream_type in _VIDEO_TYPES
            )
            self.video[number] = next(tracks, None)


def _payload(packet: bytes) -> bytes:
    if not packet[3] & 0x10:
        return b""
    return packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]


def _bits(data: bytes, at: int, count: int) -> int:
    return int.from_bytes(data[at : at + 2]) & (1 << count) - 1


def _is_valid(section: bytes) -> bool:
    """Checks that a table is in force, and its CRC, which is zlib's with the bits reversed."""
    is_current = len(section) >= 12 and bool(section[5] & 1)
    return is_current and zlib.crc32(section.translate(REVERSED_BITS)) == 0xFFFFFFFF


def _streams(body: bytes) -> Iterator[Listed]:
    at = 4 + _bits(body, 2, 12)
    while at + 5 <= len(body):
        end = at + 5 + _bits(body, at + 3, 12)
        yield Listed(_bits(body, at + 1, 13), body[at], tuple(_descriptors(body[at + 5 : end])))
        at = end


def _descriptors(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) >= 2:
        yield data[0], data[2 : 2 + data[1]]
        data = data[2 + data[1] :]


def _service_names(services: bytes) -> Iterator[tuple[int, str]]:
    while len(services) >= 5:
        end = 5 + _bits(services, 3, 12)
        for tag, body in _descriptors(services[5:end]):
            if tag == _SERVICE_DESCRIPTOR and len(body) >= 3:
                name = body[3 + body[1] :]
                text = name.decode("utf-8" if name.startswith(b"\x15") else "latin-1", "replace")
                yield _bits(services, 0, 16), "".join(filter(str.isprintable, text)).strip()
        services = services[end:]
