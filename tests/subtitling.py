"""Makes broadcasts with teletext, bitmap and closed captions, and reads their captions back."""

import io
import struct
import zlib
from dataclasses import dataclass
from functools import cache

import av
import numpy as np
from clips import RATE
from feeds import broadcast
from PIL import Image, ImageDraw, ImageFont

from shotsift.media.files import open_file
from shotsift.v1.records_pb2 import Shot

CLOCK, PID = 100.0, 0x200
HAMMING = bytes.fromhex("15 02 49 5e 64 73 38 2f d0 c7 8c 9b a1 b6 fd ea")


@dataclass
class Reading:
    captions: list
    # Whether the captions of each two seconds are known.
    known: list
    warnings: list

    @property
    def texts(self):
        return [text for _, _, _, text in self.captions]


def read(path, from_seconds=0.0, programme=0):
    """Returns a video's captions as (start, end, track, text)."""
    warnings = []
    with open_file(path, programme, warn=warnings.append, with_captions=True) as video:
        *_, last = video.pictures(from_seconds)
    length = round(last.seconds + last.duration_seconds)
    shown = video.captions.during(0, length, keep_from=0)
    shots = [Shot(start_seconds=at, end_seconds=at + 2) for at in range(0, length, 2)]
    for shot in shots:
        video.captions.attach(shot)
    return Reading(
        [(round(c.start_seconds, 2), round(c.end_seconds, 2), c.track, c.text) for c in shown],
        [bool(shot.text_kinds) for shot in shots],
        warnings,
    )


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


def mux(path, *sources, prepare=lambda streams: None):
    """Copies the first stream of each (bytes, format) into one file."""
    inputs = [av.open(io.BytesIO(content), format=kind) for content, kind in sources]
    with av.open(str(path), "w") as output:
        copies = [output.add_stream_from_template(source.streams[0]) for source in inputs]
        prepare(copies)
        for source, copy in zip(inputs, copies, strict=True):
            with source:
                for packet in filter(lambda packet: packet.size, source.demux(source.streams[0])):
                    packet.stream = copy
                    output.mux(packet)
    return path


@cache
def pictures(shots=3, clock=CLOCK):
    return broadcast(shots, clock=clock)


def odd(text):
    return bytes(byte | (byte.bit_count() + 1) % 2 << 7 for byte in text)


def reverse_bits(data):
    return bytes(int(f"{byte:08b}"[::-1], 2) for byte in data)


def with_captions(triples_by_frame):
    """Returns raw H.264 whose frames carry the given `cc_data`, or else padding."""
    pieces = []
    with av.open(io.BytesIO(b"".join(pictures()))) as source:
        for number, packet in enumerate(bytes(p) for p in source.demux() if p.size):
            triples = triples_by_frame.get(number, b"\xfc\x80\x80")
            body = b"\xb5\x00\x31GA94\x03" + bytes([0x40 | len(triples) // 3, 255]) + triples
            message = bytes([6, 4, len(body) + 1]) + body + b"\xff\x80"
            pieces.append(packet[:6] + b"\0\0\0\1" + message + packet[6:])
    return b"".join(pieces)


def with_stream(descriptors, events, *, clock=CLOCK, shots=3, kind=6, from_frame=0, skew=0.0):
    """Returns a broadcast with one more stream, whose packets `events` has by their seconds."""
    out, count = b"", 0
    for number, piece in enumerate(pictures(shots, clock)):
        for packet in (piece[at : at + 188] for at in range(0, len(piece), 188)):
            if packet[1:3] == b"\x50\x00" and number >= from_frame:
                table = bytearray(packet[5 : 4 + packet[7]])
                table += struct.pack(">BHH", kind, 0xE000 | PID, 0xF000 | len(descriptors))
                table += descriptors
                table[2], table[5] = len(table) + 1, 0xC3
                crc = (zlib.crc32(reverse_bits(table)) ^ 0xFFFFFFFF).to_bytes(4, "little")
                packet = (packet[:5] + table + reverse_bits(crc)).ljust(188, b"\xff")
            out += packet
        for seconds in (seconds for seconds in events if int(seconds * RATE) == number):
            t = round((clock + seconds + skew) * 90_000) % 2**33
            stamp = struct.pack(
                ">BHH", 0x21 | t >> 29 & 14, t >> 14 & 0xFFFF | 1, t << 1 & 0xFFFF | 1
            )
            body = b"\x84\x80\x05" + stamp + events[seconds]
            data = b"\0\0\1\xbd" + len(body).to_bytes(2) + body
            for at in range(0, len(data), 182):
                chunk, count = data[at : at + 182], count + 1
                out += struct.pack(">BHB", 0x47, PID | (not at) << 14, 0x30 | count % 16)
                out += bytes([183 - len(chunk), 0]) + b"\xff" * (182 - len(chunk)) + chunk
    return out


def teletext_descriptor(**pages):
    entries = b"".join(
        language.encode() + bytes([0x10 | page >> 8 & 7, page & 255])
        for language, page in pages.items()
    )
    return bytes([0x56, len(entries)]) + entries


def teletext(*lines):
    return b"\x10" + b"".join(b"\x03\x2c\xe7\xe4" + reverse_bits(line) for line in lines)


def line(number, body, magazine=8):
    return bytes([HAMMING[magazine & 7 | (number & 1) << 3], HAMMING[number >> 1]]) + body


def header(page, *, option=0, erase=True, subtitle=True, serial=False):
    mode = reverse_bits([option])[0] >> 4 | serial
    nibbles = (page & 15, page >> 4 & 15, 0, erase << 3, 0, subtitle << 3, 3, mode)
    return line(0, bytes(HAMMING[n] for n in nibbles) + odd(b" " * 32), page >> 8)


def row(number, text, magazine=8):
    """The text starts in column 2."""
    return line(number, odd(f"\x0b\x0b{text}\x0a\x0a".encode().ljust(40)), magazine)


def page(*texts, number=0x888, **options):
    rows = (row(20 + 2 * n, text, number >> 8) for n, text in enumerate(texts))
    return teletext(header(number, **options), *rows, header(number | 0xFF))


def hamming24(value):
    places = [place for place in range(1, 24) if place & place - 1]
    bits = {place: value >> n & 1 for n, place in enumerate(places)}
    for check in (1, 2, 4, 8, 16):
        bits[check] = 1 - sum(bits[place] for place in places if place & check) % 2
    bits[24] = 1 - sum(bits.values()) % 2
    return sum(bit << place - 1 for place, bit in bits.items()).to_bytes(3, "little")


def triplets(number, *values):
    return line(number, HAMMING[:1] + b"".join(map(hamming24, [*values, *[0x3FFFF] * 13][:13])))


# Luma and opacity by index, in no order, as broadcasters' palettes are.
PALETTE = {1: (235, 0), 2: (16, 255), 3: (125, 255), 4: (235, 255), 5: (70, 255), 6: (180, 255)}


def drawn(text):
    """Returns white letters with a black edge, as indices into the palette."""
    image = Image.new("LA", (600, 40 * len(text.splitlines())))
    font = ImageFont.load_default(28)
    ImageDraw.Draw(image).text(
        (20, 2), text, (255, 255), font, stroke_width=2, stroke_fill=(0, 255)
    )
    luma, alpha = np.array(image).transpose(2, 0, 1)
    return np.where(alpha > 127, np.array([2, 5, 3, 6, 4])[luma // 52], 1).astype(np.uint8)


def _runs(indices):
    """Yields each row's (length, index) runs, none longer than 63."""
    for pixels in indices:
        runs = np.split(pixels, np.flatnonzero(np.diff(pixels)) + 1)
        yield [(min(len(r) - at, 63), int(r[0])) for r in runs for at in range(0, len(r), 63)]


def dvb_descriptor(*languages):
    entries = (
        struct.pack(">3sBHH", code.encode(), 0x10, n, n) for n, code in enumerate(languages, 1)
    )
    return bytes([0x59, 8 * len(languages)]) + b"".join(entries)


def dvb(indices=None, *, page=1, version=0, timeout=10):
    """Returns a display set of EN 300 743, which clears the screen if it has no picture."""

    def segment(kind, body):
        return struct.pack(">BBHH", 0x0F, kind, page, len(body)) + body

    def field(rows):
        def coded(length, index):
            return bytes([index] * length if length < 3 else [0, 0x80 | length, index])

        return b"".join(
            b"\x12" + b"".join(coded(*r) for r in runs) + b"\0\0\xf0" for runs in _runs(rows)
        )

    state = bytes([timeout, version << 4 | 0x08])
    if indices is None:
        return b"\x20\0" + segment(0x10, state) + segment(0x80, b"") + b"\xff"
    height, width = indices.shape
    top, bottom = field(indices[::2]), field(indices[1::2])
    colours = (bytes([n, 0x3F, y, 128, 128, 255 - alpha]) for n, (y, alpha) in PALETTE.items())
    parts = [
        segment(0x10, state + struct.pack(">BBHH", 0, 0, 60, 460)),
        segment(
            0x11, struct.pack(">BBHHBBH3H", 0, version << 4, width + 2, height, 0x6C, 0, 0, 0, 0, 0)
        ),
        segment(0x12, bytes([0, version << 4]) + b"".join(colours)),
        segment(0x13, struct.pack(">HBHH", 0, version << 4, len(top), len(bottom)) + top + bottom),
        segment(0x80, b""),
    ]
    return b"\x20\0" + b"".join(parts) + b"\xff"


def pgs(events):
    """Returns a Blu-ray .sup file, from pictures or None by their seconds."""
    out = b""
    for seconds, indices in events.items():
        shown = indices is not None
        composition = struct.pack(">HHBHBBBB", 720, 576, 0x10, 0, 0x80, 0, 0, shown)
        parts = [(0x16, composition + struct.pack(">HBBHH", 0, 0, 0, 60, 460) * shown)]
        if shown:
            data = b"".join(
                b"".join(bytes([0, 0x80 | length, index]) for length, index in runs) + b"\0\0"
                for runs in _runs(indices)
            )
            colours = (bytes([n, y, 128, 128, alpha]) for n, (y, alpha) in PALETTE.items())
            size = (len(data) + 4).to_bytes(3) + struct.pack(">HH", *indices.shape[::-1])
            parts += [(0x14, b"\0\0" + b"".join(colours)), (0x15, b"\0\0\0\xc0" + size + data)]
        for kind, body in [*parts, (0x80, b"")]:
            out += struct.pack(">2sIIBH", b"PG", round(seconds * 90_000), 0, kind, len(body)) + body
    return out
