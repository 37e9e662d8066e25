"""A slip in a command, a setting or the clock costs no archive."""

import io
import logging
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from airing import impatient, on_air
from clips import ColourScorer, clip, index_files, status
from deployment import eventually
from filling import DAY, back_up, command, fill, found, snapshot_of, sources_in

from shotsift.app.storage import live_channels, open_index
from shotsift.cli.batch import read_sources
from shotsift.cli.parser import build_parser
from shotsift.core.channels import Channel
from shotsift.indexer.service import Indexer
from shotsift.maintenance import backups
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.media.discovery import discover
from shotsift.runtime import metrics


def days_ago(days):
    """The fields of a source that was indexed as it aired."""
    when = datetime.now(UTC) - timedelta(days=days)
    return {"aired_at": when, "seen_micros": round(when.timestamp() * 1e6)}


def keeping(settings, days, **by_channel):
    return replace(settings, keep_days=days, keep_channel_days=tuple(by_channel.items()))


def keep_house(settings, days_on=0):
    """One round by a service that has just started. Returns the sources that are left."""
    with open_index(settings) as index:
        live = partial(live_channels, settings)
        Housekeeping(
            replace(settings, segment_shots=8), index, live, lambda: time.time() + days_on * DAY
        )()
    return sources_in(settings)


def is_held():
    return bool(metrics.RETENTION_HELD.collect()[0].samples[0].value)


@pytest.mark.parametrize("path", ["", " ", "/", "/video"])
def test_a_slip_in_remove_removes_nothing(settings, path, capsys, monkeypatch):
    fill(settings, "abc")
    monkeypatch.chdir("/")
    assert command(settings, "remove", path) == 1
    expected = "3 of the index's 3 sources, with 30 shots" if path.strip() else "a path is empty"
    assert expected in capsys.readouterr().err
    assert sources_in(settings) == "abc"


def test_an_empty_source_is_not_taken_for_this_folder(settings):
    arguments, failures = build_parser().parse_args(["serve", "", "--watch"]), []
    assert read_sources(arguments, settings, failures.append, failures.append)[1] is None
    assert failures == ["a path is empty; is a variable unset?"]


def test_only_a_subtitle_file_without_a_video_counts_as_passed_over(settings, tmp_path):
    (folder := tmp_path / "tv" / "Subs").mkdir(parents=True)
    for name in ("film.mp4", "film.en.srt", "Subs/film.vtt", "other.srt"):
        (folder.parent / name).touch()
    arguments, warnings = build_parser().parse_args(["index", str(folder.parent)]), []
    read_sources(arguments, settings, warnings.append, pytest.fail)
    assert len(warnings) == 1 and f": 1, such as {folder.parent / 'other.srt'};" in warnings[0]


@pytest.mark.parametrize(("answer", "left"), [("y\n", "z"), ("\n", "abcdefghijkz"), ("", None)])
def test_removing_many_asks_first(settings, monkeypatch, answer, left):
    fill(settings, "abcdefghijk", shots=1, channel="News"), fill(settings, "z", shots=1)
    terminal = io.StringIO(answer)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert command(settings, "remove", "--channel", "news") == int(left != "z")
    assert sources_in(settings) == (left or "abcdefghijkz")


def test_removing_few_or_with_yes_does_not_ask(settings):
    fill(settings, "ab", channel="news"), fill(settings, "cde")
    assert command(settings, "remove", "--channel", "news") == 0
    assert command(settings, "remove", "/video/c.mp4") == 0
    assert sources_in(settings) == "de"
    assert command(settings, "remove", "/", "--yes") == 0
    assert sources_in(settings) == ""


def test_a_backup_after_a_slip_keeps_the_one_before(settings, tmp_path, capsys):
    folder, restored = tmp_path / "backup", replace(settings, data=tmp_path / "restored")
    fill(settings, "abc")
    command(settings, "backup", folder)
    shared = set(backups.Backup(folder).files.listing("segments").items())
    fill(settings, "d")
    before = found(settings)
    command(settings, "backup", folder), command(settings, "backup", folder)
    assert shared < backups.Backup(folder).files.listing("segments").items()
    command(settings, "remove", "/", "--yes"), command(settings, "backup", folder)

    capsys.readouterr()
    command(settings, "backup", folder, "--list")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(row[0], row[-1]) for row in rows] == [("3", "0"), ("2", "40"), ("1", "30")]
    assert command(restored, "restore", folder, "--generation", 9) == 1
    assert command(restored, "restore", folder, "--generation", 2) == 0
    assert found(restored) == before


def test_old_generations_are_thinned_to_one_a_day(settings, tmp_path, monkeypatch):
    folder, settings = tmp_path / "backup", replace(settings, backup_days=4)
    for number in range(30):  # Six a day, for five days.
        fill(settings, chr(ord("a") + number), shots=8)
        with open_index(settings) as index:
            Indexer(index).remove(lambda now: set(sorted(now.sources)[:-1]))
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda n=number: 20_000 * DAY + n * DAY / 6)
            back_up(settings, folder)
    kept = [*backups.Backup(folder).generations()]
    assert [generation.number for generation in kept] == [*range(30, 20, -1), 18, 12]
    files = {name for generation in kept for name in generation.snapshot.files}
    assert backups.Backup(folder).files.listing("segments").keys() == files


def test_retention_by_age_and_channel_logs_what_it_removes(settings, caplog):
    now = {"seen_micros": time.time_ns() // 1000}
    for name, channel in zip("abc", ["News", "Sport", "Archive"], strict=True):
        fill(settings, name, channel=channel, **now)
    assert keep_house(settings, days_on=10_000) == "abc"
    keep_house(keeping(settings, 10, sport=5, archive=0))
    fill(settings, "d", aired_at=datetime(1998, 7, 12, tzinfo=UTC), **now)

    caplog.set_level(logging.INFO)
    left = {days: keep_house(keeping(settings, 10, sport=5, archive=0), days) for days in range(12)}
    assert [left[days] for days in (0, 4, 6, 9, 11)] == ["abc", "abc", "ac", "ac", "c"]
    assert [message for message in caplog.messages if "removed" in message] == [
        "retention of 10 days removed /video/d.mp4, aired 1998-07-12T00:00:00Z",
        "retention of 5 days removed /video/b.mp4 on Sport",
        "retention of 10 days removed /video/a.mp4 on News",
    ]
    assert found(settings) == pytest.approx({f"c{n + 1}": n / 9 for n in range(10)}, abs=0.02)
    assert not is_held()


def test_a_mistyped_channel_holds_retention_back(settings, caplog):
    fill(settings, "a", channel="parliament", **days_ago(90.5))
    fill(settings, "b", channel="news", **days_ago(90.5))
    assert keep_house(keeping(settings, 90, parliment=0)) == "ab"
    assert is_held() and "no channel parliment" in caplog.text
    assert command(settings, "remove", "--expired", "--yes") == 1
    assert keep_house(keeping(settings, 90, parliament=0)) == "a"
    assert not is_held()


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("days_on", [31, 365])
def test_a_clock_that_is_ahead_holds_retention_back(settings, caplog, has_run, days_on):
    fill(settings, **days_ago(0))
    settings = keeping(settings, 30)
    if has_run:
        keep_house(settings)
    for _ in range(2):
        assert keep_house(settings, days_on) == "ab"
    assert is_held() and "would remove 2 of 2 sources" in caplog.text
    assert keep_house(settings) == "ab"
    assert not is_held()


@pytest.mark.parametrize("has_run", [False, True])
def test_a_much_shorter_retention_waits_for_a_yes(settings, has_run):
    (
        fill(settings, "a", **days_ago(60)),
        fill(settings, "b", **days_ago(8)),
        fill(settings, "c", **days_ago(0)),
    )
    if has_run:
        keep_house(keeping(settings, 90))
    assert keep_house(keeping(settings, 9)) == "abc"
    assert command(settings, "remove", "--expired") == 1
    assert command(settings, "remove", "--expired", "--yes") == 0
    assert sources_in(settings) == "bc"
    assert keep_house(keeping(settings, 9), days_on=2) == "c"


def test_a_first_retention_holds_back_from_an_archive_that_was_just_indexed(settings):
    fill(settings, **days_ago(0) | {"aired_at": datetime(1998, 7, 12, tzinfo=UTC)})
    assert keep_house(keeping(settings, 9)) == "ab" and is_held()


@pytest.mark.parametrize(("days", "stop", "left"), [(90, 8, "b"), (90, 10, "ab"), (2, 365, "ab")])
def test_a_round_catches_up_on_a_tenth_of_the_retention(settings, days, stop, left):
    fill(settings, "a", **days_ago(days - 1)), fill(settings, "b", **days_ago(0))
    keep_house(keeping(settings, days))
    assert keep_house(keeping(settings, days), stop) == left


def test_a_source_from_a_clock_that_was_behind_holds_retention_back(settings, caplog):
    fill(settings, "a", **days_ago(0))
    keep_house(keeping(settings, 90))
    fill(settings, "b", seen_micros=days_ago(365)["seen_micros"])
    assert keep_house(keeping(settings, 90)) == "ab"
    assert "has dated a new source" in caplog.text


def test_a_channel_that_loses_its_exception_is_named(settings, caplog):
    fill(settings, channel="parliament", **days_ago(100))
    keep_house(keeping(settings, 90, parliament=0))
    assert keep_house(keeping(settings, 90)) == "ab"
    assert "the retention of parliament went from for ever to 90 days" in caplog.text


def test_a_channel_stays_known_after_a_run_without_retention(settings):
    fill(settings, "a", channel="shop", **days_ago(1.5)), fill(settings, "b", **days_ago(0))
    assert keep_house(keeping(settings, 90, shop=1)) == keep_house(settings) == "b"
    keep_house(keeping(settings, 90, shop=1))
    assert not is_held()


def test_the_generation_before_a_drop_outlasts_the_newest_ten(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(backups, "_NEWEST_KEPT", 2)
    clock = SimpleNamespace(time=lambda: 20_000.5 * DAY, monotonic=time.monotonic)
    monkeypatch.setattr("shotsift.index.checkpoint_files.time", clock)
    for name in "abcde":
        fill(settings, name)
        back_up(settings, tmp_path / "backup")
        if name == "b":
            command(settings, "remove", "/", "--yes")
    assert [g.number for g in backups.Backup(tmp_path / "backup").generations()] == [5, 4, 2]


def test_index_says_when_a_file_is_past_a_services_retention(settings, tmp_path):
    old, new = clip(tmp_path / "old.mp4", "red"), clip(tmp_path / "new.mp4", "green")
    assert not index_files(settings, new).warnings
    keep_house(keeping(settings, 90))
    log = index_files(settings, old, aired_at=datetime(1998, 7, 12, tzinfo=UTC))
    assert "already past its retention of 90 days" in log.warnings[0]
    assert not index_files(settings, new).warnings


def test_a_watched_folder_does_not_score_expired_files_again(settings, tmp_path):
    settings, folder = impatient(settings), tmp_path / "drop"
    old, kept = clip(folder / "a.mp4", "red green"), keeping(settings, 1)
    index_files(settings, old, aired_at=datetime.now(UTC) - timedelta(days=2))
    assert keep_house(kept) == ""

    def frames_scored(settings, until):
        with on_air(settings, Channel("drop", str(folder)), scorer=(scorer := ColourScorer())):
            eventually(
                lambda: any(s.complete and until in s.source for s in status(settings).sources)
            )
        return scorer.frames

    clip(folder / "b.mp4", "blue")
    assert frames_scored(kept, "b.mp4") == 1
    assert frames_scored(keeping(settings, 90), "a.mp4") == 2


def test_index_does_not_report_shots_that_were_removed_meanwhile(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", " ".join(["red green blue"] * 8))

    def remove(frames_so_far):
        if frames_so_far and not snapshot_of(settings).removed:
            eventually(lambda: snapshot_of(settings).sources)
            command(settings, "remove", video)

    log = index_files(settings, video, scorer=ColourScorer(on_call=remove))
    assert (log.outcomes, snapshot_of(settings).shots) == ({}, 0)
    assert log.errors == [f"{video}: it was removed while it was being indexed"]


@pytest.mark.parametrize("other", ["a.m3u", "b.m3u"])
def test_playlists_that_name_only_one_another_are_an_error(tmp_path, other):
    (tmp_path / "a.m3u").write_text(other), (tmp_path / "b.m3u").write_text("a.m3u")
    (error,) = discover([str(tmp_path / "a.m3u")]).errors
    assert "name only one another" in str(error)
