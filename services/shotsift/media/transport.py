"""Reads the tables of an MPEG transport stream, which PyAV does not expose."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from shotsift.media.dvb_text import decode_text
from shotsift.media.transport_packets import PACKET_BYTES, Sections, bits, packets_of

_PAT_PID, _SDT_PID = 0x00, 0x11
_PAT, _PMT, _SDT = 0x00, 0x02, 0x42
# MPEG-1, MPEG-2, MPEG-4, H.264, JPEG 2000, HEVC, VVC, AVS and VC-1.
_VIDEO_TYPES = {0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xEA}
_SERVICE_DESCRIPTOR = 0x48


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
        self._has_whole_pat = False
        self._sections: defaultdict[int, Sections] = defaultdict(Sections)
        # The newest of each, with its PID, by its table and then its programme or its place.
        self._newest: dict[tuple[int, int], tuple[int, bytes]] = {}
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
        is_listed = self._has_whole_pat and bool(self._pmt_pids)
        return is_listed and self._pmt_pids.keys() <= self.video.keys()

    def packets(self) -> bytes:
        """Returns the newest PAT and PMTs, from which a demuxer can start at once."""
        return packets_of(part for key, part in sorted(self._newest.items()) if key[0] != _SDT)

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
        pid, has_changed = bits(packet, 1, 13), False
        for section in self._sections[pid].take(packet):
            table = section[0]
            key = table, bits(section, 3, 16) if table == _PMT else section[6]
            if table in (_PAT, _PMT, _SDT) and self._newest.get(key) != (pid, section):
                self._newest[key], has_changed = (pid, section), True
                self._read(section)
        return has_changed

    def _read(self, section: bytes) -> None:
        table, number, body = section[0], bits(section, 3, 16), section[8:-4]
        if table == _SDT:
            self.names |= dict(_service_names(body[3:]))
        elif table == _PAT:
            self._read_pat(last_place=section[7])
        else:
            self.streams[number] = streams = list(_streams(body))
            tracks = (
                VideoTrack(s.pid, s.stream_type) for s in streams if s.stream_type in _VIDEO_TYPES
            )
            self.video[number] = next(tracks, None)

    def _read_pat(self, last_place: int) -> None:
        for place in range(last_place + 1, 256):
            self._newest.pop((_PAT, place), None)
        parts = [part for (table, _), (_, part) in self._newest.items() if table == _PAT]
        self._has_whole_pat = len(parts) > last_place
        body = b"".join(part[8:-4] for part in parts)
        pairs = ((bits(body, at, 16), bits(body, at + 2, 13)) for at in range(0, len(body), 4))
        self._pmt_pids = {programme: pmt for programme, pmt in pairs if programme}
        self._watch()


def _streams(body: bytes) -> Iterator[Listed]:
    at = 4 + bits(body, 2, 12)
    while at + 5 <= len(body):
        end = at + 5 + bits(body, at + 3, 12)
        yield Listed(bits(body, at + 1, 13), body[at], tuple(_descriptors(body[at + 5 : end])))
        at = end


def _descriptors(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) >= 2:
        yield data[0], data[2 : 2 + data[1]]
        data = data[2 + data[1] :]


def _service_names(services: bytes) -> Iterator[tuple[int, str]]:
    while len(services) >= 5:
        end = 5 + bits(services, 3, 12)
        for tag, body in _descriptors(services[5:end]):
            if tag == _SERVICE_DESCRIPTOR and len(body) >= 3:
                name = body[2 + body[1] :]
                yield bits(services, 0, 16), decode_text(name[1 : 1 + sum(name[:1])])
        services = services[end:]
