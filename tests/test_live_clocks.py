"""Air times when the segmenter's clock, or a feed's own, is set."""

import itertools
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from airing import channel, impatient, on_air
from clips import hits
from deployment import eventually
from feeds import broadcast, rtsp_feed
from numbered import numbered, numbers_of

from shotsift.app.storage import open_index, open_lease_store
from shotsift.core.channels import Channel
from shotsift.footage.play.clips import write_clip
from shotsift.runtime import metrics
from shotsift.storage.file_store import FolderStore

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
HOUR = 3600


@pytest.fixture
def settings(settings):
    return impatient(settings)


@pytest.fixture
def clock(monkeypatch):
    """The time of day in this process, which is `clock.fast` seconds ahead of the true one."""

    class Clock:
        fast, true = 0, staticmethod(time.time)

    monkeypatch.setattr(time, "time", lambda: Clock.true() + Clock.fast)
    monkeypatch.setattr(time, "time_ns", lambda: round(time.time() * 1e9))
    return Clock


class Playlist:
    """Shows segments of two seconds. Each is given as (number, picture, seconds after noon)."""

    def __init__(self, web, *, dated=True):
        pieces, self._web, self._dated = broadcast(14), web, dated
        for picture in range(14):
            web.routes[f"/{picture}.ts"] = b"".join(pieces[picture * 20 :][:20])
        self.channel = Channel("news", f"{web.url}/live")

    def show(self, *segments):
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", f"#EXT-X-MEDIA-SEQUENCE:{segments[0][0]}"]
        for _, picture, seconds in segments:
            if self._dated:
                date = NOON + timedelta(seconds=seconds)
                lines.append(f"#EXT-X-PROGRAM-DATE-TIME:{date.isoformat()}")
            lines += ["#EXTINF:2,", f"{picture}.ts"]
        self._web.routes["/live"] = "\n".join(lines).encode()

    def play(self, *segments):
        """Returns once the segmenter has dealt with these."""
        self.show(*segments)
        # A new connection asks for the playlist twice.
        seen = self._web.requests.count("/live")
        eventually(lambda: self._web.requests.count("/live") >= seen + 3, 30)


def run(number, picture, seconds, count=3):
    return [(number + n, picture + n, seconds + 2 * n) for n in range(count)]


def dates(settings):
    return sorted(round((hit.aired_at - NOON).total_seconds()) for hit in hits(settings))


def wait_for_shots(settings, shots):
    eventually(lambda: channel(settings).shots >= shots, 20)


def hours_ahead(settings, clock):
    return sorted(round((h.aired_at.timestamp() - clock.true()) / HOUR) for h in hits(settings))


def moves():
    return metrics.CLOCK_MOVES.labels("news")._value.get()


def forget(settings, *fields):
    """Clears these fields of the channel's stored progress, or with none loses all of it."""
    with open_lease_store(settings) as lease_store:
        state = lease_store.states()["news"]
        for field in fields or [field.name for field, _ in state.progress.ListFields()]:
            state.progress.ClearField(field)
        with lease_store.edit() as (_, changes):
            changes["state/news"] = state.SerializeToString()


@pytest.mark.parametrize("kind", ["ts", "rtsp", "no roster"])
def test_a_run_with_a_fast_clock_does_not_date_later_runs(settings, web, clock, kind):
    for number, clock.fast in enumerate([HOUR, 0, 0]):
        pieces = broadcast(2, clock=100 + 4 * number, seed=number)
        address = rtsp_feed(pieces) if kind == "rtsp" else web.connections("/a", pieces)
        with on_air(settings, Channel("news", address)) as log:
            wait_for_shots(settings, 2 * number + 2)
        assert ("clock was set back" in str(log.warnings)) == (number == 1)
        if kind == "no roster" and not number:
            forget(settings)
    assert hours_ahead(settings, clock) == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("lost", [["read_at"], []], ids=["no reading", "no roster"])
def test_a_channel_that_is_already_ahead_of_a_right_clock_recovers(settings, web, clock, lost):
    """An earlier version stored no reading, and went on an hour ahead once the clock was right."""
    for number, clock.fast in enumerate([HOUR, 0, 0]):
        address = web.connections("/a", broadcast(2, clock=100 + 4 * number, seed=number))
        with pytest.MonkeyPatch.context() as patch:
            if number < 2:
                patch.setattr("shotsift.segmenter.live.clock._LEAST_STEP_SECONDS", 2 * HOUR)
            with on_air(settings, Channel("news", address)):
                wait_for_shots(settings, 2 * number + 2)
        forget(settings, *lost)
    assert hours_ahead(settings, clock) == [0, 0, 1, 1, 1, 1]


def test_a_replay_is_still_dropped_after_the_clock_is_put_right(settings, web, clock):
    pieces = broadcast(8)
    for clock.fast, part, shots in ((HOUR, pieces[:100], 5), (0, pieces[60:], 8)):
        with on_air(settings, Channel("news", web.connections("/a", part))):
            wait_for_shots(settings, shots)
    assert hours_ahead(settings, clock) == [0] * 3 + [1] * 5


@pytest.mark.parametrize("fast", [HOUR, -HOUR])
def test_a_clock_that_is_put_right_during_a_connection(settings, web, clock, fast):
    pieces, put_right, clock.fast = broadcast(12), threading.Event(), fast
    pause = (b"" for _ in "x" if put_right.wait(20))
    address = web.connections("/a", itertools.chain(pieces[:120], pause, pieces[120:]))
    with on_air(replace(settings, stall_seconds=30), Channel("news", address)):
        wait_for_shots(settings, 1)
        clock.fast = 0
        put_right.set()
        wait_for_shots(settings, 12)
    found = hours_ahead(settings, clock)
    assert len(found) == 12
    assert 6 <= found.count(0) < 12


def test_a_fast_feed_stays_ahead_of_the_clock_across_a_restart(settings, web):
    pieces = broadcast(20)
    for part, shots in ((pieces[:300], 15), (pieces[300:], 20)):
        with on_air(settings, Channel("news", web.connections("/a", part))):
            wait_for_shots(settings, shots)
    assert (channel(settings).seconds, channel(settings).gaps) == (pytest.approx(40), [])


@pytest.mark.parametrize("restarts", [False, True])
def test_undated_hls_takes_the_right_time_and_repeats_nothing(settings, web, clock, restarts):
    hls, clock.fast = Playlist(web, dated=False), HOUR
    with on_air(settings, hls.channel):
        hls.play(*run(0, 0, 0))
        if not restarts:
            clock.fast = 0
            hls.play(*run(1, 1, 0, 4))
    clock.fast = 0
    with on_air(settings, hls.channel):
        hls.play(*run(2, 2, 0, 4))
    assert hours_ahead(settings, clock) == [0, 0, 0, 1, 1, 1]


BEFORE = run(100, 0, 0)


@pytest.mark.parametrize(
    "after",
    [
        [*BEFORE[1:], *run(103, 3, -HOUR)],
        run(101, 1, -HOUR - 4, 5),
        run(0, 3, -HOUR),
    ],
    ids=["from one segment on", "the whole playlist", "with new numbers"],
)
def test_dates_that_are_set_back_are_followed_and_reported(settings, web, after):
    hls, before = Playlist(web), moves()
    with on_air(settings, hls.channel) as log:
        hls.play(*BEFORE)
        hls.play(*after[:-1])
        hls.play(*after)
        hls.play(*BEFORE)
    with on_air(settings, hls.channel):
        hls.play(*BEFORE)
        hls.play(*after, (after[-1][0] + 1, 6, 6 - HOUR))
    assert dates(settings) == [-HOUR, 2 - HOUR, 4 - HOUR, 6 - HOUR, 0, 2, 4]
    assert "the feed's clock was set back by 3,606 s" in str(log.warnings)
    assert moves() - before == 1
    found = channel(settings)
    assert (found.seconds, found.gap_seconds) == pytest.approx((14, HOUR - 8))
    assert "its clock moved back by 3,606 s" in [gap.reason for gap in found.gaps]


def test_seconds_that_two_sources_share_count_once(settings, web):
    hls = Playlist(web)
    with on_air(settings, hls.channel):
        hls.play(*run(0, 0, 0, 8))
        hls.play(*run(7, 7, 14, 1), *run(8, 8, 2, 2))
        hls.play(*run(8, 8, 2, 2), *run(10, 10, 20, 1))
    assert dates(settings) == [0, 2, 2, 4, 4, 6, 8, 10, 12, 14, 20]
    found = channel(settings)
    assert (found.seconds, found.gap_seconds) == pytest.approx((18, 4))
    assert found.aired_until.ToDatetime(UTC) == NOON + timedelta(seconds=22)
    assert [(gap.start.ToDatetime(UTC) - NOON).seconds for gap in found.gaps] == [2, 16]
    assert [gap.seconds for gap in found.gaps] == [0, 4]


@pytest.mark.parametrize(
    ("dated", "stale"),
    [
        (True, run(1000, 0, 0)),
        (True, run(1010, 0, 0)),
        (True, run(0, 11, -2000)),
        (True, run(1006, 11, 12)),
        (False, run(1000, 0, 0)),
    ],
    ids=["stale copy", "replay", "from before it was read", "standby encoder", "undated"],
)
def test_old_segments_are_no_move_of_the_clock(settings, web, dated, stale):
    hls, before = Playlist(web, dated=dated), moves()
    with on_air(settings, hls.channel):
        hls.play(*run(1000, 0, 0, 10))
    with on_air(settings, hls.channel):
        # It grows, as a delayed mirror does.
        hls.play(*stale[:-1])
        hls.play(*stale)
        hls.play(*run(1008, 8, 16))
    found = channel(settings)
    assert (found.shots, found.seconds, moves()) == (11, pytest.approx(22), before)


def test_a_stale_copy_with_no_checksums_to_know_it_by_is_not_indexed_again(settings, web):
    hls = Playlist(web)
    with on_air(settings, hls.channel):
        hls.play(*run(0, 0, 0))
        hls.play(*run(3, 3, 60))
    forget(settings, "hls_checksums")
    with on_air(settings, hls.channel):
        hls.play(*run(0, 0, 0))
    assert dates(settings) == [0, 2, 4, 60, 62, 64]


def test_a_repeat_that_fails_once_is_no_move_of_the_clock(settings, web):
    hls = Playlist(web)
    with on_air(settings, hls.channel):
        hls.play(*BEFORE)
        content, answers = web.routes["/0.ts"], iter([None])
        web.routes["/0.ts"] = lambda: next(answers, content)
        hls.play(*BEFORE, (103, 0, 0))
        hls.play(*BEFORE, (103, 0, 0), (104, 3, 6))
    assert dates(settings) == [0, 2, 4, 6]


def test_a_lost_lease_store_repeats_nothing_from_before_the_dates_went_back(settings, web):
    hls = Playlist(web)
    with on_air(settings, hls.channel):
        hls.play(*BEFORE, *run(103, 3, -HOUR, 2))
        wait_for_shots(settings, 4)
    forget(settings)
    with on_air(settings, hls.channel):
        hls.play(*BEFORE, *run(103, 3, -HOUR))
    assert dates(settings) == [-HOUR, 2 - HOUR, 4 - HOUR, 0, 2, 4]


def test_shots_with_the_same_date_each_play_their_own_recording(settings, web, tmp_path):
    hls, files = Playlist(web), FolderStore(settings.data)
    for picture in range(2):
        stream = numbered(tmp_path / f"{picture}.ts", 2, first=50 * picture)
        web.routes[f"/{picture}.ts"] = stream.read_bytes()
    with on_air(replace(settings, record_hours=1), hls.channel):
        hls.play((0, 0, 0), (1, 1, 0))
    assert dates(settings) == [0, 0]
    with open_index(settings) as index:
        sources = index.snapshot().sources
    clip, played = tmp_path / "clip.mp4", []
    for hit in hits(settings):
        span = (hit.start, hit.end)
        write_clip(sources[hit.source_id], files, *span, clip, for_preview=True)
        played.append(numbers_of(clip))
    assert sorted(played) == [[*range(50)], [*range(50, 100)]]
