"""Result lists, read back by OpenTimelineIO's own adapters."""

import csv
import struct
import time
from datetime import UTC, datetime
from fractions import Fraction
from xml.etree import ElementTree

import av
import opentimelineio as otio
import pytest
from exporting import open_desk
from hypothesis import given, strategies
from numbered import numbered
from opentimelineio.opentime import RationalTime
from scores import bank, registration, scored, search
from texts import caption, spoken, written

from shotsift.client.exports import save
from shotsift.concepts.calibration import calibration_of
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.footage.export.reels import reel_name
from shotsift.indexer.service import Indexer
from shotsift.media.timecode import Timecode
from shotsift.v1 import query_pb2 as pb

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)


@pytest.fixture
def desk(monkeypatch):
    with monkeypatch.context() as zone, open_desk() as desk:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield desk
    time.tzset()


def filmed(path, rate=25, timecode=None, sound=None):
    def prepare(stream):
        stream.metadata.update({"timecode": timecode} if timecode else {})

    return numbered(path, 0.4, rate=Fraction(rate), sound=sound, prepare=prepare)


def rows_of(path):
    return [*csv.DictReader(path.read_text("utf-8-sig").splitlines())]


def read_back(desk, shots, path, rate=25):
    desk.export(shots, path)
    options = {"rate": float(rate)} if path.suffix == ".edl" else {}
    return otio.adapters.read_from_file(str(path), **options)


def spans_of(timeline):
    ranges = (clip.source_range for clip in timeline.video_tracks()[0].find_clips())
    return [
        (round(r.start_time.to_seconds(), 3), round(r.duration.to_seconds(), 2)) for r in ranges
    ]


def test_only_matches_are_exported_unless_asked(desk, tmp_path):
    animals, indexer = bank("animals", "giraffe", "dog"), Indexer(desk.index, segment_shots=4)
    indexer.register(registration(animals))
    scale = calibration_of(animals, 0)
    for number in range(1, 11):
        scores = [scale.midpoint + scale.spread * odds for odds in (number - 20, 2 * number - 15)]
        indexer.store([scored(number, (animals, scores))])
    path = tmp_path / "hits.csv"
    assert "no shot matches" in desk.export_matches("giraffe", path)
    assert rows_of(path) == []
    assert "weak hits left out: 7" in desk.export_matches("dog", path)[0]
    shown = search(desk.index, "dog").hits
    assert [(row["shot_id"], float(row["confidence"])) for row in rows_of(path)] == [
        (hit.shot_id, hit.confidence) for hit in shown[:3]
    ]
    desk.export_matches("dog", path, offset=2, limit=3)
    assert [row["shot_id"] for row in rows_of(path)] == ["a8"]
    desk.export_matches("giraffe", path, min_confidence=0)
    assert len(rows_of(path)) == 10
    for suffix in ("jpg", "otio", "edl", "xml", "parquet"):
        assert "no shot matches" in desk.export_matches("giraffe", tmp_path / f"none.{suffix}")
    with pytest.raises(BadInputError, match="no shot matches"):
        desk.export_matches("giraffe", tmp_path / "none.mp4")


def test_picked_shots_keep_their_order_scores_and_quotes(desk, tmp_path):
    desk.add(filmed(tmp_path / "a.mp4"), [0, 0.2, 0.4], [spoken(0, "=rates rise", 0.1)])
    desk.add(filmed(tmp_path / "b.mp4"), [0, 0.4], [caption(0, 0.1, "hi"), written(0, 0.1, "LIVE")])
    desk.add(filmed(tmp_path / "c.mp4"), [0, 0.4])
    (hit,) = search(desk.index, "said:rise").hits
    desk.export(["c1", hit, "b1"], tmp_path / "picks.csv")
    rows = rows_of(tmp_path / "picks.csv")
    assert [(r["rank"], r["shot_id"], r["confidence"], r["quote"], r["note"]) for r in rows] == [
        ("1", "c1", "", "", "what was said is unknown; its screen text is unknown"),
        ("2", "a1", "1.0", "'=rates **rise**", "its screen text is unknown"),
        ("3", "b1", "", "", ""),
    ]
    gone, there = (pb.ListedShot(shot={"source_id": "a", "shot_number": n}) for n in (9, 2))
    request = pb.ExportListRequest(form="csv", shots=[gone, there])
    assert save(desk.api.ExportList(request), tmp_path / "picks.csv") == [
        "shots left out, as they are no longer in the index: 1"
    ]
    with pytest.raises(NotFoundError, match="none of these"):
        next(desk.api.ExportList(pb.ExportListRequest(form="csv", shots=[gone])))
    with pytest.raises(BadInputError, match="at most 999 hits"):
        desk.export([hit] * 1000, tmp_path / "picks.edl")


@pytest.mark.parametrize("suffix", ["edl", "otio", "xml"])
def test_a_live_hit_across_midnight(desk, tmp_path, suffix):
    desk.add_live("n", datetime(2026, 3, 4, 23, 59, 50, tzinfo=UTC), [0, 8, 13, 15])
    timeline = read_back(desk, ["n1", "n2", "n3"], tmp_path / f"list.{suffix}")
    assert spans_of(timeline) == [(86_390, 8), (86_398, 5), (3, 2)]
    if suffix == "edl":
        reels = [clip.metadata["cmx_3600"]["reel"] for clip in timeline.tracks[0]]
        assert reels == ["NEWS0304", "NEWS0304", "NEWS0305"]


@pytest.mark.parametrize(
    ("rate", "label"), [(FILM, "20:00:00:12"), (NTSC, "20:00:00;15"), (50, "20:00:00:25")]
)
def test_the_time_of_day_follows_the_clock_at_any_rate(desk, tmp_path, rate, label):
    desk.add(filmed(tmp_path / "a.mp4", rate), [0, 0.4])
    desk.add_live("n", datetime(2026, 3, 4, 20, 0, 0, 500_000, tzinfo=UTC), [0, 10])
    desk.export(["a1", "n1"], tmp_path / "list.csv")
    assert rows_of(tmp_path / "list.csv")[1]["timecode_in"] == label
    for suffix in ("edl", "otio", "xml"):
        span = (
            read_back(desk, ["a1", "n1"], tmp_path / f"l.{suffix}", rate).tracks[0][1].source_range
        )
        assert span.start_time.to_timecode(float(rate), ";" in label) == label
        assert span.duration.value == round(10 * rate)


def test_a_timecode_track_at_another_rate_than_the_video(desk, tmp_path):
    path = filmed(tmp_path / "a.mov", 50, "10:00:00:40")
    # The track's one sample, and its time scale, frame length and frames a second, are set for 25.
    content = path.read_bytes().replace(struct.pack(">I", 1_800_040), struct.pack(">I", 900_020))
    rate = content.rindex(b"tmcd") + 20
    scale, length, _ = struct.unpack_from(">IIB", content, rate)
    path.write_bytes(
        content[:rate] + struct.pack(">IIB", scale, 2 * length, 25) + content[rate + 9 :]
    )
    with av.open(str(path)) as mov:
        assert mov.streams.video[0].metadata["timecode"] == "10:00:00:20"
    desk.add(path, [0, 0.4])
    (clip,) = read_back(desk, ["a1"], tmp_path / "list.otio").tracks[0]
    assert clip.source_range.start_time == RationalTime(1_800_040, 50)


@pytest.mark.parametrize(("base", "count"), [(25, 900_020), (50, 1_800_040)])
def test_an_mxf_timecode_track_has_its_own_rate(desk, tmp_path, base, count):
    options = {"rate": Fraction(50), "codec": "mpeg2video", "sound": None}
    path = numbered(tmp_path / "a.mxf", 0.4, **options)
    # These are the tags of a track's first frame and of its frames a second.
    stated, wanted = (
        struct.pack(">IQIH", 0x15010008, c, 0x15020002, b) for c, b in [(0, 50), (count, base)]
    )
    path.write_bytes(path.read_bytes().replace(stated, wanted))
    desk.add(path, [0, 0.4])
    (clip,) = read_back(desk, ["a1"], tmp_path / "list.otio").tracks[0]
    assert clip.source_range.start_time == RationalTime(1_800_040, 50)


@pytest.mark.parametrize("suffix", ["edl", "otio", "xml"])
def test_timecode_past_sixty_frames_and_a_list_of_mixed_rates(desk, tmp_path, suffix):
    desk.add(filmed(tmp_path / "fast.mov", 120, "10:00:00:100"), [0, 0.4])
    desk.add(filmed(tmp_path / "slow.mov", 25, "01:00:00:20", "aac"), [0, 0.2, 0.4])
    timeline = read_back(desk, ["fast1", "slow2"], tmp_path / f"list.{suffix}", 60)
    assert spans_of(timeline) == [(36_000.833, 0.4), (3601, 0.2)]
    assert [clip.name for clip in timeline.audio_tracks()[0].find_clips()] == ["slow.mov"]


def test_fcp_xml_has_what_an_editor_links_by(desk, tmp_path):
    path = filmed(tmp_path / "é & <b>.mov", NTSC, "00:59:59;28", "aac")
    desk.add(path, [0, 0.2, 0.4])
    timeline = read_back(desk, ["é & <b>2"] * 2, tmp_path / "list.xml")
    clips = [*timeline.find_clips()]
    assert [clip.media_reference.target_url for clip in clips] == [path.as_uri()] * 4
    assert {clip.source_range.start_time.to_timecode() for clip in clips} == {"01:00:00;04"}
    xml = ElementTree.parse(tmp_path / "list.xml")
    assert len({item.get("id") for item in xml.iterfind(".//clipitem[in]")}) == 4
    assert xml.findtext(".//sequence/media/video/format//width") == "96"
    assert xml.findtext(".//file/timecode/string") == "00:59:59;28"
    assert xml.findtext(".//file/timecode/reel/name") == "EB"


@given(strategies.lists(strategies.text() | strategies.sampled_from(["bl", "a b", "ab", "Bars"])))
def test_reel_names_are_short_plain_and_distinct(names):
    taken = set()
    for key, name in enumerate(names):
        reel = reel_name(name, str(key), taken)
        assert reel.isascii() and reel.isalnum() and len(reel) <= 8
        assert reel not in {*taken, "AX", "BL", "BARS"}
        taken.add(reel)


@given(strategies.integers(0, 2_000_000), strategies.sampled_from([FILM, 25, NTSC, 2 * NTSC]))
def test_timecode_counts_as_opentimelineio_does(count, rate):
    drop_frame = rate in (NTSC, 2 * NTSC)
    label = Timecode.of_count(count, round(rate), drop_frame)
    assert str(label) == RationalTime(count, float(rate)).to_timecode(float(rate), drop_frame)
    assert Timecode.parse(str(label), round(rate)).number == count
