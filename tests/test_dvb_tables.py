"""Tables as multiplexers really pack them, in packets of each size."""

import io
import struct
import zlib

import av
import pytest
from clips import hits, index_files
from feeds import broadcast, multiplex
from hypothesis import given
from hypothesis import strategies as st
from numbered import full_pass, number_in, numbered

from shotsift.media.byte_stream import read_tables
from shotsift.media.dvb_text import decode_text
from shotsift.media.files import open_file, programmes_of
from shotsift.media.seeking import _jump, pictures_near
from shotsift.media.transport import Tables
from shotsift.media.transport_packets import REVERSED_BITS, plain_packets


def section(table, number, body, place=0, last=0):
    data = struct.pack(">BHHBBB", table, 0xB000 | len(body) + 9, number, 0xC1, place, last) + body
    crc = zlib.crc32(data.translate(REVERSED_BITS)) ^ 0xFFFFFFFF
    return data + crc.to_bytes(4, "little").translate(REVERSED_BITS)


def packed(pid, sections):
    """End to end, with no stuffing between them."""
    data, packets, at = b"".join(sections), b"", 0
    starts = [sum(map(len, sections[:n])) for n in range(len(sections))]
    while at < len(data):
        start = next((s - at for s in starts if at <= s < at + 184), None)
        if start in (None, 183):
            head, size = struct.pack(">BHB", 0x47, pid, 0x10), start or 184
        else:
            head, size = struct.pack(">BHBB", 0x47, 0x4000 | pid, 0x10, start), 183
        packets += (head + data[at : at + size]).ljust(188, b"\xff")
        at += size
    return packets


def service(number, name):
    descriptor = bytes([0x48, 5 + len(name), 1, 2]) + b"TV" + bytes([len(name)]) + name
    return struct.pack(">HBH", number, 0xFC, 0x8000 | len(descriptor)) + descriptor


@given(st.lists(st.text("abc", min_size=1, max_size=200), min_size=2, max_size=30), st.data())
def test_every_section_of_a_packet_is_read(names, data):
    numbers, last = range(1, len(names) + 1), len(names) - 1
    pats = [section(0, 1, struct.pack(">HH", n, 0xE020), n - 1, last) for n in numbers]
    tracks = {n: struct.pack(">HHBHH", 0xE100, 0xF000, 0x1B, 0xE100 + n, 0xF000) for n in numbers}
    names_by_number = dict(zip(numbers, names, strict=True))
    sdts = [
        section(table, 1, b"\0\1\xff" + service(n, name.encode()), n - 1, last)
        for n in numbers
        for table, name in [(0x46, "of another multiplex"), (0x42, names_by_number[n])]
    ]
    pmts = [section(2, n, track) for n, track in tracks.items()]
    stream = packed(0, pats) + packed(0x20, pmts) + packed(0x11, sdts)
    cut, tables, again = data.draw(st.integers(0, len(stream))), Tables(), Tables()
    assert [*tables.scan(stream[:cut]), *tables.scan(stream[cut:])]
    assert tables.is_whole() and tables.names == names_by_number
    assert {n: tables.video[n].pid for n in tables.programmes()} == {n: 256 + n for n in numbers}
    assert not list(tables.scan(stream))
    list(again.scan(tables.packets()))
    assert again.is_whole() and again.video == tables.video


@pytest.mark.parametrize(
    ("coded", "name"),
    [
        (b"\x01" + "Россия 1".encode("iso8859-5"), "Россия 1"),
        (b"\x03" + "ΕΡΤ Νέα".encode("iso8859-7"), "ΕΡΤ Νέα"),  # noqa: RUF001
        (b"\x05" + "Doğu Haber".encode("iso8859-9"), "Doğu Haber"),
        (b"\x10\x00\x02" + "Łódź".encode("iso8859-2"), "Łódź"),
        (b"\x11" + "公視\ue08a新聞".encode("utf-16-be"), "公視 新聞"),
        (b"\x12" + "한국방송".encode("euc-kr"), "한국방송"),
        (b"\x13" + "新闻频道".encode("gb2312"), "新闻频道"),
        (b"\x15" + "Télé Été".encode(), "Télé Été"),
        (b"\xcfCT 24 \xe8\xc2od\xc2z K\xc8oln \xfb\xa4", "ČT 24 Łódź Köln ß€"),
        (b"\x86BBC\x87\xa0One\x8aHD", "BBC One HD"),
        (b"\x1f\x01packed", ""),
        (b"\x10\x00", ""),
    ],
)
def test_a_name_is_read_in_its_own_character_set(coded, name):
    tables = Tables()
    list(tables.scan(packed(0x11, [section(0x42, 1, b"\0\1\xff" + service(7, coded))])))
    assert tables.names == {7: name}


@given(st.binary(max_size=20))
def test_any_name_is_one_printable_line(coded):
    assert decode_text(coded).isprintable()


def widened(stream, stride, stamp=b"\x07\x47\0\0"):
    packets = (stream[at : at + 188] for at in range(0, len(stream), 188))
    return b"".join(stamp + p if stride == 192 else p + bytes(16) for p in packets)


@given(
    st.sampled_from([192, 204]),
    st.sampled_from([b"\0\0\0\0", b"G\0\0\0", b"\0G\0\0"]),
    st.integers(0, 203),
    st.integers(1, 3000),
    st.integers(0, 150),
)
def test_longer_packets_are_trimmed_whatever_is_cut_or_lost(stride, stamp, start, size, lost):
    packets = [b"G" + bytes([n]) * 187 for n in range(40)]
    stream = widened(b"".join(packets), stride, stamp)
    stream = stream[start : 20 * stride + 20] + stream[20 * stride + 20 + lost :]
    chunks = (stream[at : at + size] for at in range(0, len(stream), size))
    plain = b"".join(plain_packets(stream, chunks))
    assert b"".join(packets[2:20]) in plain and plain.endswith(b"".join(packets[23:]))


@pytest.mark.parametrize("stride", [192, 204])
def test_a_multiplex_of_longer_packets_has_programmes(settings, tmp_path, stride):
    stream = b"".join(multiplex(broadcast(2), broadcast(2, clock=7000, seed=1, size=(128, 96))))
    (path := tmp_path / "all.m2ts").write_bytes(widened(stream, stride))
    assert programmes_of(path, "name 2", print) == {2: "Name 2"}
    # A source of format 2 has no programme, and its shots are of the largest picture.
    assert next(pictures_near(path, 0, 0, 4, print)).decoded.width == 128
    assert not index_files(settings, path, programme="all").errors
    found = sorted((hit.channel, hit.start, hit.end) for hit in hits(settings))
    assert found == [(f"Name {n}", s, s + 2) for n in (1, 2) for s in (0, 2)]


@pytest.mark.parametrize("stride", [192, 204])
def test_a_programme_of_longer_packets_gets_its_own_sound(tmp_path, stride):
    buffer = io.BytesIO()
    with av.open(numbered(tmp_path / "a.ts", 2)) as one, av.open(buffer, "w", "mpegts") as both:
        originals = [one.streams.video[0], one.streams.audio[0]]
        copies = [both.add_stream_from_template(stream) for stream in originals * 2]
        for packet in (packet for packet in one.demux(originals) if packet.dts is not None):
            at = originals.index(packet.stream)
            for copy in copies[at::2]:
                twin = av.Packet(bytes(packet))
                twin.pts, twin.dts, twin.time_base = packet.pts, packet.dts, packet.time_base
                twin.stream = copy
                both.mux(twin)
    stream = buffer.getvalue()
    kinds = [listed.stream_type for listed in read_tables(iter([stream]))[0].streams[1]]
    tracks = [struct.pack(">BHH", kind, 0xE100 + at, 0xF000) for at, kind in enumerate(kinds)]
    tables = packed(0, [section(0, 1, struct.pack(">4H", 1, 0xE020, 2, 0xE020))]) + packed(
        0x20, [section(2, n + 1, b"\xe1\0\xf0\0" + b"".join(tracks[2 * n :][:2])) for n in (0, 1)]
    )
    media = (stream[at : at + 188] for at in range(0, len(stream), 188))
    stream = tables + b"".join(packet for packet in media if packet[1] & 0x1F == 1)
    (path := tmp_path / "both.ts").write_bytes(widened(stream, stride))
    for programme, pids in [(1, (0x100, 0x101)), (2, (0x102, 0x103))]:
        with open_file(path, programme, with_sound=True) as video:
            next(video.pictures())
            assert (video._part.stream.id, video._part.sound().id) == pids


@pytest.mark.parametrize("stride", [192, 204])
def test_a_jump_into_longer_packets_lands_on_the_right_frame(tmp_path, stride):
    path = numbered(tmp_path / "a.ts", 40)
    path.write_bytes(widened(path.read_bytes(), stride))
    with _jump(path, 0, 32, full_pass(path)[0].duration_seconds) as video:
        picture = next(video.pictures(32))
        assert 20 < picture.seconds <= 32
        assert number_in(picture.decoded) == round(picture.seconds * 25)
