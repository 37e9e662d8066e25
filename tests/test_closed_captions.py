"""CEA-608 and CEA-708, and lines that roll."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from subtitling import mux, odd, pictures, read, with_captions, written

from shotsift.media.captions.cues import Cue
from shotsift.media.captions.screen import adds_words
from shotsift.media.captions.store import Captions

LOAD, ROW, SHOW, ERASE = b"\x14\x20\x14\x2e", b"\x14\x60", b"\x14\x2f", b"\x14\x2c"
ROLL_UP, RETURN, TEXT_MODE = b"\x14\x25", b"\x14\x2d", b"\x14\x2a"


def pairs(text):
    return [odd(text[at : at + 2].ljust(2, b"\0")) for at in range(0, len(text), 2)]


def pop_on(text):
    return LOAD + ROW + text.ljust(len(text) + len(text) % 2, b"\0") + SHOW


def field(number, text):
    return b"".join(bytes([0xFB + number]) + pair for pair in pairs(text))


@pytest.fixture
def reading(tmp_path):
    return lambda script: read(written(tmp_path / "a.h264", with_captions(script)))


@pytest.mark.parametrize("first", [b"No.", b"No", b"N"])
def test_a_pop_on_caption_is_not_lost_to_a_longer_one(reading, first):
    found = reading({10: field(1, pop_on(first)), 30: field(1, pop_on(b"Nobody was hurt."))})
    assert found.captions == [(1, 3, "CC1", first.decode()), (3, 6, "CC1", "Nobody was hurt.")]


TITLE, NETWORK = b"\x01\x03Murder She Wrote\x0f\x1d", b"\x05\x01HallmarkHD\x0f\x20"


def test_programme_data_is_no_caption(reading):
    found = reading({1: field(2, b"ed mid-way"), 5: field(2, TITLE), 9: field(2, NETWORK)})
    assert (found.captions, found.known, found.warnings) == ([], [False] * 3, [])


def test_captions_go_on_after_programme_data(reading):
    roll_up = b"\x15\x25"
    script = {
        1: roll_up + ROW + b"Hola",
        5: TITLE[:8],
        6: roll_up + b" amigo",
        9: b"\x02\x03Wrote!",
    }
    found = reading({frame: field(2, text) for frame, text in script.items()})
    assert [caption[2:] for caption in found.captions] == [("CC3", "Hola amigo")]


def test_channels_are_kept_apart_and_text_pages_left_out(reading):
    second = b"\x1c\x25\x1c\x60DOS "
    script = {
        1: ROLL_UP + ROW + b"ONE ",
        2: second,
        3: TEXT_MODE + b"<http://a>",
        4: ROLL_UP + b"MORE",
    }
    found = reading({frame: field(1, text) for frame, text in script.items()})
    assert [caption[2:] for caption in found.captions] == [("CC1", "ONE MORE"), ("CC2", "DOS")]


@pytest.mark.parametrize("number", [1, 2])
def test_a_second_channel_has_rows_and_special_characters(reading, number):
    command = bytes([0x1B + number])
    text = command + b"\x20\x1c\x40SI\x19\x37\x1c\x60TE\x1a\x21" + command + b"\x2f"
    assert reading({10: field(number, text)}).captions == [(1, 6, f"CC{2 * number}", "SI♪ TÉ")]


def test_roll_up_lines_are_stored_once(reading):
    text = ROLL_UP + ROW + b"NO" + RETURN + b"NOBODY CAFE\0\x12\x21" + RETURN + b"OK"
    found = reading({frame: b"\xfc" + pair for frame, pair in enumerate(pairs(text))})
    assert found.texts == ["NO", "NOBODY CAFÉ", "OK"]


def digital(block, service=1):
    data = bytes([service << 5 | len(block)]) + block + b"\0" * (len(block) % 2)
    data = bytes([(len(data) + 1) // 2]) + data
    return b"".join(bytes([0xFE + (not at)]) + data[at : at + 2] for at in range(0, len(data), 2))


WINDOW = b"\x98\x38\x3c\x41\x41\x1f\x09"


@pytest.mark.parametrize(
    ("script", "unread"),
    [
        ({5: digital(WINDOW + b"Hi"), 9: digital(b"there")}, [1]),
        ({5: digital(WINDOW + b"\x8c\x41")}, []),
        ({5: digital(WINDOW + b"Hi"), 50: field(1, pop_on(b"Hi"))}, []),
        ({5: digital(b"Hi"), 6: digital(b"Hola", 2), 9: field(1, pop_on(b"Hi"))}, [2]),
    ],
)
def test_cea_708_is_named_if_it_has_text_and_no_twin(reading, script, unread):
    found = reading(script)
    assert [warning.split(": ")[1] for warning in found.warnings] == [
        f"the caption track CEA-708 service {service} is not read" for service in unread
    ]
    assert any(found.known) == bool(found.captions)


def scc(script):
    rows = (f"{at}\t{' '.join(pair.hex() for pair in pairs(text))}" for at, text in script.items())
    return "\n\n".join(["Scenarist_SCC V1.0", *rows, ""]).encode()


@pytest.mark.parametrize("place", ["track", "sidecar"])
def test_a_caption_track_or_file_sends_two_bytes_a_frame(tmp_path, place):
    text = scc(
        {
            "00:00:00;15": pop_on(b"HARBOUR OPENS"),
            "00:00:02;00": pop_on(b"STORM!"),
            "00:00:03;00": ERASE,
            "00:00:04;00": ERASE,
        }
    )
    sources = [(b"".join(pictures(clock=0)), "mpegts")]
    if place == "track":
        sources.append((text, "scc"))
    else:
        written(tmp_path / "a.scc", text)
    found = read(mux(tmp_path / "a.mov", *sources))
    assert found.texts == ["HARBOUR OPENS", "STORM!"]
    times = [seconds for caption in found.captions for seconds in caption[:2]]
    assert times == pytest.approx([0.83, 2.2, 2.2, 3], abs=0.02)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=12), st.integers(1, 3), st.booleans())
def test_rolling_text_is_stored_as_it_was_said(lengths, rows, is_timed):
    captions, lines, said = Captions(), [], []
    for length in lengths:
        lines.append("")
        for _ in range(length):
            seconds = len(said) / 2
            said.append(f"w{len(said)}")
            lines[-1] = f"{lines[-1]} {said[-1]}".strip()
            if is_timed:
                captions.add([Cue(seconds, seconds + 0.5, "\n".join(lines[-rows:]), "en")] * 2)
            else:
                captions.show("en", lines[-rows:], seconds, adds_words)
    assert " ".join(caption.text for caption in captions.during(0, 99)).split() == said


def test_captions_in_an_mxf_files_ancillary_data(tmp_path):
    lines = dict(enumerate(pairs(pop_on(b"ON AIR")), 25)) | {60: odd(ERASE)}
    with av.open(str(tmp_path / "a.mxf"), "w") as output:
        video = output.add_stream("mpeg2video", 25, width=96, height=64)
        data = output.add_data_stream("smpte_436m_anc")
        data.time_base = Fraction(1, 25)
        for number in range(100):
            frame = av.VideoFrame.from_ndarray(np.zeros((96, 96), np.uint8), format="yuv420p")
            frame.pts = number
            output.mux(video.encode(frame))
            body = b"\x96\x69\x10\x3f\x43\0\0\x72\xe1\xfc" + lines.get(number, b"\x80\x80")
            line = b"\x61\x01\x10" + body + b"\x74\0\0\0\0"
            packet = av.Packet(struct.pack(">HHBBHII", 1, 9, 1, 4, 19, 20, 1) + line)
            packet.stream, packet.time_base = data, Fraction(1, 25)
            packet.pts = packet.dts = number
            output.mux(packet)
        output.mux(video.encode())
    assert read(tmp_path / "a.mxf").captions == [(1.24, 2.4, "CC1", "ON AIR")]
