"""Result lists as CSV, contact sheets and timelines."""

import csv
import io
import re
import time
from datetime import UTC, datetime
from fractions import Fraction

import opentimelineio as otio
import pytest
from hypothesis import given, strategies
from numbered import full_pass, numbered
from PIL import Image

from shotsift.core.errors import BadInputError
from shotsift.footage.lists import FORMS, export_list
from shotsift.footage.spreadsheet import csv_bytes
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Caption, Source

NTSC = Fraction(30000, 1001)
LIVE = {"live": Source(source_id="live", address="udp://127.0.0.1:1234")}


@pytest.fixture(autouse=True)
def two_hours_east(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


def export(form, hits, sources=LIVE, title="podium", thumbnail=lambda hit: None):
    return export_list(form, hits, title, sources, thumbnail)


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def live_hit(channel="News", hour=10, **more):
    aired = datetime(2026, 3, 4, hour, 59, 59, 200_000, UTC)
    return Hit(
        source_id="live", channel=channel, start_seconds=50, end_seconds=52, aired_at=aired, **more
    )


def file_hit(path, rate, timecode, **options):
    """Frames 10 to 19."""
    if timecode:
        options["prepare"] = lambda stream: stream.container.metadata.update(timecode=timecode)
    source, frames = full_pass(numbered(path, 1, rate=Fraction(rate), **options))
    start, end = frames[10][0], frames[20][0]
    hit = Hit(source_id=path.name, source=str(path), start_seconds=start, end_seconds=end)
    return hit, {path.name: source}


@pytest.mark.parametrize(
    ("name", "rate", "timecode", "wanted"),
    [
        ("a.mov", NTSC, "01:00:59;15", ("01:00:59;25", "01:01:00;07")),
        ("a.mov", NTSC, "01:00:59:15", ("01:00:59:25", "01:01:00:05")),
        ("a.mxf", 25, "23:59:59:10", ("23:59:59:20", "00:00:00:05")),
        ("a.mkv", 24, "10:00:00:00", ("10:00:00:10", "10:00:00:20")),
        ("a.mkv", 25, "soon", ("00:00:00:10", "00:00:00:20")),
        ("a.ts", 50, "", ("00:00:00:10", "00:00:00:20")),
    ],
)
def test_source_timecode(tmp_path, name, rate, timecode, wanted):
    hit, sources = file_hit(tmp_path / name, rate, timecode, codec="mpeg2video", sound=None)
    (row,) = table(export("csv", [hit], sources))
    assert (row["timecode_in"], row["timecode_out"]) == wanted
    assert bool(row["note"]) == (timecode == "soon")


def test_an_edl_with_a_file_and_a_live_channel(tmp_path):
    hit, sources = file_hit(tmp_path / "a.mov", 25, "10:00:00:00", sound=None)
    assert export("edl", [hit, live_hit(hour=21)], sources | LIVE).decode().split("\r\n") == [
        "TITLE: podium",
        "FCM: NON-DROP FRAME",
        "",
        "001  AX       V     C        10:00:00:10 10:00:00:20 01:00:00:00 01:00:00:10",
        "* FROM CLIP NAME: a.mov",
        f"* SOURCE FILE: {tmp_path / 'a.mov'}",
        "",
        "002  AX       AA/V  C        23:59:59:05 00:00:01:05 01:00:00:10 01:00:02:10",
        "* FROM CLIP NAME: News",
        "",
    ]


def test_a_timeline_that_opentimelineio_reads_back(tmp_path):
    hit, sources = file_hit(tmp_path / "a b.mov", NTSC, "01:00:00;00")
    timeline = otio.adapters.read_from_string(
        export("otio", [hit, live_hit()], sources | LIVE).decode()
    )
    first, second = timeline.video_tracks()[0]
    assert first.media_reference.target_url == f"file://{tmp_path}/a%20b.mov"
    assert first.available_range().start_time.to_timecode() == "01:00:00;00"
    assert first.source_range.start_time.to_timecode() == "01:00:00;10"
    assert first.duration().value == 10
    assert (second.name, second.source_range.start_time.to_timecode()[:8]) == ("News", "12:59:59")
    assert timeline.audio_tracks()[0].duration() == timeline.video_tracks()[0].duration()


def test_a_file_that_has_gone_is_listed_with_a_note(tmp_path):
    hit, sources = file_hit(tmp_path / "a.mov", 25, "10:00:00:00")
    (tmp_path / "a.mov").unlink()
    assert b"* COMMENT: the file has changed or gone" in export("edl", [hit], sources)


@given(strategies.text("=+-@\t\r\n\x00\x85\u2028\uff1d ,;\"'a1*") | strategies.text())
def test_any_text_stays_text(text):
    hits = [live_hit(text, source=text, captions=[Caption(text=text)])]
    (row,) = table(export("csv", hits))
    for column in ("source", "channel", "said"):
        assert not re.match(r"\s*[=+\-@\uff1d]|[\t\r]", row[column])
    assert text.replace("\0", "") in (row["channel"], row["channel"][1:])
    lines = export("edl", hits, title=text).decode().splitlines()
    assert [line[:5] for line in lines] == ["TITLE", "FCM: ", "", "001  ", "* FRO"]


def test_numbers_stay_numbers():
    content = csv_bytes(["=a", "b"], [[-1.5, "-1.5"], [None, "Привет"]])
    assert content.decode() == '\ufeff"\'=a","b"\r\n-1.5,"\'-1.5"\r\n"","Привет"\r\n'


def test_a_sheet_shows_each_picture_and_its_name():
    red = io.BytesIO()
    Image.new("RGB", (240, 180), "red").save(red, "JPEG")

    def sheet(*names):
        hits = [live_hit(name, shot_number=number) for number, name in enumerate(names)]
        pictures = [red.getvalue(), b"damaged"]
        content = export("sheet", hits, thumbnail=lambda hit: pictures[hit.shot_number])
        return Image.open(io.BytesIO(content))

    both = sheet("Россия", "long " * 500)
    assert both.getpixel((130, 110)) == pytest.approx((255, 0, 0), abs=4)
    assert both.getpixel((380, 110)) == pytest.approx((211, 211, 211), abs=4)
    assert both.crop((520, 50, *both.size)).convert("L").getextrema()[0] > 240
    # Letters that the font lacked would all be the same box.
    assert sheet("Россия").tobytes() != sheet("Ελλάδα").tobytes()


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_list(form):
    assert export(form, [])


def test_limits():
    assert export("edl", [live_hit()] * 999).count(b"FROM CLIP") == 999
    for form, count, problem in [("edl", 1000, "999"), ("sheet", 1001, "1,000"), ("xls", 1, "csv")]:
        with pytest.raises(BadInputError, match=problem):
            export(form, [live_hit()] * count)
