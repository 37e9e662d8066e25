"""Channels and air times that are read from files' names."""

import os
import shutil
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from airing import impatient, on_air
from clips import clip, index_files
from deployment import eventually
from filling import snapshot_of
from hypothesis import given, settings
from hypothesis import strategies as st

from shotsift.core.airings import Airing
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError
from shotsift.core.name_patterns import read_name
from shotsift.core.records import shown_place
from shotsift.ingest.batch import Batch
from shotsift.ingest.names import Names

SIX = datetime(2026, 3, 4, 18, tzinfo=UTC)
NEWS = "NEWS_20260304_180000.mp4"


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


def stored(settings):
    sources = snapshot_of(settings).sources.values()
    return {Path(shown_place(s)).name: (s.channel, Airing.of(s).aired_at) for s in sources}


@pytest.mark.parametrize(
    "name",
    [
        "NEWS_20260304_180000",
        "20260304-180000",
        "news20260304180000",
        "1001_20260304180000",
        "20260304T180000",
        "20260304 1800 - One HD - News",
        "2026-03-04_1800_US_One_News",
        "2026-03-04 18-00-00",
        "2026-03-04T18:00:00",
        "News.2026-03-04.18-00",
        "News_One_2026_03_04_18_00_00",
        "Recording 2026-03-04 at 18.00.00",
        "vlc-record-2026-03-04-18h00m00s-news",
        "NEWS_20260304_180000_1080p (1)",
        "20260304T170000Z",
        "NEWS_20260304_170000_UTC",
        "2026-03-04T12:00:00-05:00",
        "20260304_190000+0200",
    ],
)
def test_the_usual_forms_are_read(name, in_berlin):
    assert Names("", "").read(Path(f"{name}.ts")) == ("", SIX - timedelta(hours=1), "")


@pytest.mark.parametrize(
    "name",
    [
        "NEWS_20260304.ts",
        "04-03-2026_18-00.ts",
        "260304_180000.ts",
        "NEWS_20260304_0720p.ts",
        "NEWS_20260304_1920x1080.ts",
        "NEWS_20260304_0002.ts",
        "20260304_0600-0700.ts",
        "20260304_180000_20260304_190000.ts",
        "2026-03-04 06.00.00 PM.ts",
        "20260304_180000_UTC+1.ts",
        "20260231_180000.ts",
        "20260304_250000.ts",
        "id9920260304180000.ts",
        "a20260304180000f3.ts",
        "20260304_180000/clip.ts",
        "20260304_180000.m3u8",
    ],
)
def test_an_ambiguous_name_gives_no_time(name):
    assert Names("", "UTC").read(Path(name)) == ("", None, "")


@pytest.mark.parametrize(
    ("pattern", "path", "channel"),
    [
        ("{channel}_%Y%m%d_%H%M%S", "/a/BBC_One_20260304_180000.ts", "BBC_One"),
        ("{channel}_%Y%m%d_%H%M%S.ts", "/a/One_20260304_180000.TS", "One"),
        ("{channel}/%Y/%m/%d/%H*", "/a/Das Erste/2026/03/04/18 news.ts", "Das Erste"),
        ("*%d.%m.%y %I%p*", "/a/news 04.03.26 6pm (1).ts", ""),
        ("%d %b %Y %H%M%z - {channel} - *", "/04 mar 2026 1900+0100 - Één - a - b.ts", "Één"),
        ("%Y/%Y-%j-%H 100%% ?", "/2026/2026-063-18 100% x.ts", ""),
        ("{channel}-%s", "/a-b-1772647200.ts", "a-b"),
    ],
)
def test_a_pattern_reads_the_end_of_a_path(pattern, path, channel):
    assert Names(pattern, "UTC").read(Path(path)) == (channel, SIX, "")


@settings(max_examples=25)
@given(
    st.datetimes(datetime(1950, 1, 1), datetime(2099, 1, 1)),
    st.text("aZ09_+([-", min_size=1, max_size=12),
    st.sampled_from(["{channel}_%Y%m%d_%H%M%S", "%d.%m.%Y/{channel}/%H.%M.%S"]),
)
def test_a_pattern_reads_what_it_wrote(when, channel, pattern):
    path = Path(when.strftime(pattern).format(channel=channel) + ".ts")
    assert read_name(path, pattern) == (channel, when.replace(microsecond=0))


def test_many_wildcards_take_no_time():
    started = time.process_time()
    assert read_name(Path("a" * 255), "*a" * 80 + "{channel}b") is None
    assert time.process_time() - started < 0.5


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{chanel}", "without {chanel}"),
        ("%Y%m%d%", "without %;"),
        ("(?P<channel>.*)", "such as"),
        ("{channel}/{channel}", "such as"),
        ("%m%d_%H%M", "a year, a month and a day"),
        ("%Y%M%d", "a year, a month and a day"),
        ("%Y%m%d%I", "%p"),
        ("{channel}" + "x" * 200, "at most"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(BadInputError) as error:
        Batch([], name_pattern=pattern)
    assert cause in str(error.value)


@pytest.mark.parametrize("zone", ["Berlin", "Europe", "../etc/passwd", "\0"])
def test_a_bad_zone_is_refused(zone):
    with pytest.raises(BadInputError, match="such as UTC"):
        Batch([], name_zone=zone)


@pytest.mark.parametrize("zone", ["", "Europe/Berlin"])
def test_the_files_date_settles_the_repeated_hour(tmp_path, zone, in_berlin):
    names, path = Names("", zone), clip(tmp_path / "20261025_023000.mp4", "red")
    first, second = (datetime(2026, 10, 25, hour, 30, tzinfo=UTC) for hour in (0, 1))
    for began in first, second:
        os.utime(path, (0, began.timestamp() + 5))
        assert names.read(path) == ("", began, "")
    os.utime(path, (0, 0))
    assert names.read(path).aired_at == first and "came twice" in names.read(path).problem
    skipped = names.read(Path("20260329_023000.ts"))
    assert not skipped.aired_at and "skipped" in skipped.problem


def test_a_batch_is_dated_with_one_example_and_a_count(settings, tmp_path, in_berlin):
    paths = [clip(tmp_path / f"NEWS_2026030{n}_190000.mp4", "red", seed=n) for n in (4, 5, 6, 7)]
    first, count = index_files(settings, *paths, clip(tmp_path / "x.mp4", "red")).notes
    assert f"{paths[0]}: air time 2026-03-04 19:00:00+01:00, taken from its name" in first
    assert count == "files whose air time was taken from their names: 4"
    expected = {path.name: ("", SIX + timedelta(days=n)) for n, path in enumerate(paths)}
    assert stored(settings) == expected | {"x.mp4": ("", None)}
    assert not index_files(settings, *paths).notes


def test_a_time_given_by_hand_outlasts_the_name(settings, tmp_path, in_berlin):
    path, given = clip(tmp_path / NEWS, "red"), SIX.replace(second=7)
    assert not index_files(settings, path, aired_at=given).notes
    (tmp_path / "backup").mkdir()
    copy = Path(shutil.copy(path, tmp_path / "backup"))
    assert not index_files(settings, path, copy).notes
    assert not index_files(settings, path, name_zone="UTC", is_watched=True).notes
    assert stored(settings) == {NEWS: ("", given)} and len(snapshot_of(settings).sources) == 1
    assert "air time corrected from" in index_files(settings, path, copy, name_zone="UTC").notes[0]
    assert stored(settings) == {NEWS: ("", SIX)} and len(snapshot_of(settings).sources) == 1
    assert not index_files(settings, path).notes


def test_a_renamed_file_is_corrected_and_a_changed_one_is_dated_again(settings, tmp_path):
    settings = replace(settings, name_zone="UTC")
    index_files(settings, path := clip(tmp_path / "NEWS_20260305_180000.mp4", "red"))
    index_files(settings, path := path.rename(tmp_path / NEWS), is_watched=True)
    assert stored(settings) == {NEWS: ("", SIX)}
    assert not index_files(settings, clip(path, "red green")).warnings
    assert stored(settings) == {NEWS: ("", SIX)}


def test_indexed_files_are_dated_unless_that_would_remove_them(settings, tmp_path, in_berlin):
    path = clip(tmp_path / "NEWS_20260304_190000.mp4", "red")
    copy = Path(shutil.copy(path, tmp_path / "NEWS_20260305_190000.mp4"))
    index_files(settings, path, copy, name_pattern="off")
    assert "is not used" in index_files(replace(settings, keep_days=1), path, copy).warnings[0]
    assert [*stored(settings).values()] == [("", None)]
    assert index_files(settings, path, copy).frames_scored == 0
    assert stored(settings) == {path.name: ("", SIX), copy.name: ("", SIX + timedelta(days=1))}


@pytest.mark.parametrize("how", ["new", "zone", "pattern", "subtitles", "changed", "renamed"])
def test_no_name_puts_a_file_past_its_retention(settings, tmp_path, how):
    settings, path = replace(settings, keep_days=30), clip(tmp_path / "a.mp4", "red")
    given = datetime.now(UTC) if how == "renamed" else None
    if how != "new":
        path = path if given else path.rename(tmp_path / NEWS)
        index_files(settings, path, aired_at=given, name_pattern="off")
    path = path.rename(tmp_path / NEWS)
    if how == "subtitles":
        path.with_suffix(".srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    if how == "changed":
        clip(path, "blue")
    options = {"zone": {"name_zone": "UTC"}, "pattern": {"name_pattern": "*_%Y%m%d_*"}}
    (warning,) = index_files(settings, path, **options.get(how, {})).warnings
    assert "the time in its name is not used" in warning
    assert stored(settings) == {NEWS: ("", given)}


@pytest.mark.parametrize(
    ("batch", "channel"),
    [
        ({}, "NEWS"),
        ({"channel": "One"}, "One"),
        ({"channel": "One", "is_watched": True}, "One"),
        ({"channel": "One", "is_watched": True, "name_pattern": "{channel}_%Y%m%d_%H*"}, "NEWS"),
    ],
)
def test_a_given_channel_wins_unless_the_folder_has_a_pattern(settings, tmp_path, batch, channel):
    settings = replace(settings, name_pattern="{channel}_%Y%m%d_%H%M%S", name_zone="UTC")
    index_files(settings, clip(tmp_path / NEWS, "red"), **batch)
    assert stored(settings) == {NEWS: (channel, SIX)}


def test_files_that_do_not_fit_the_pattern_are_indexed_with_a_warning(settings, tmp_path):
    paths = [clip(tmp_path / f"{n}.mp4", "red", seed=n) for n in range(3)]
    first, count = index_files(settings, *paths, name_pattern="{channel}_*").warnings
    assert "0.mp4: its path does not fit" in first and count.endswith(": 3")
    assert {*stored(settings).values()} == {("", None)}


def test_a_watched_folder_reads_names_by_its_own_pattern(settings, tmp_path):
    path = clip(tmp_path / "drop" / "One" / "04.03.2026 19.00.mp4", "red")
    shutil.copy(path, clip(tmp_path / "drop" / "Two" / "05.03.2026 19.00.mp4", "red"))
    names = {"name_pattern": "{channel}/%d.%m.%Y %H.%M", "name_zone": "Europe/Berlin"}
    expected = {("One", SIX), ("Two", SIX + timedelta(days=1))}
    with on_air(impatient(settings), Channel("drop", str(tmp_path / "drop"), **names)):
        eventually(lambda: settings.data.exists() and snapshot_of(settings).shots == 2)
    assert {*stored(settings).values()} == expected
