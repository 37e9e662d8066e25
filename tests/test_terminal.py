"""What a narrow terminal shows."""

import sys
from contextlib import nullcontext

import pytest
from filling import command

from shotsift.cli.fitting import fitted_lines
from shotsift.cli.hits import spare_columns
from shotsift.client import Hit
from shotsift.config.settings import Settings
from shotsift.v1 import query_pb2 as pb


@pytest.fixture
def shown(capsys, monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr("sys.stdout.isatty", lambda: True)
        monkeypatch.setattr("sys.stderr", sys.stdout)
        monkeypatch.setenv("COLUMNS", "80")
        assert command(Settings(data=tmp_path), *arguments) == 0
        return capsys.readouterr().out.splitlines()

    return run


def test_columns_that_cannot_go_move_under_the_row_and_stay_whole():
    lines = fitted_lines(["rank", "channel", "shot"], [["1", "One", "a" * 30]], 20)
    assert [*lines] == ["rank  channel", "1     One", "      shot: " + "a" * 30]


def test_status_fits_an_outage_and_counts_its_gap_so_far(shown, monkeypatch):
    status = pb.GetStatusResponse()
    feed = status.channels.add(name="One", address="https://tv.example.org", gap_seconds=10)
    feed.state, feed.down_since.seconds, feed.ongoing_gap.seconds = "Connection refused", 1, 32
    monkeypatch.setattr("shotsift.cli.status._reader", lambda _: nullcontext(lambda brief: status))
    _, *lines = shown("status")
    assert max(map(len, lines)) <= 80 and "0:00:42.00" in "".join(lines)


def test_the_next_page_is_named_under_a_timeline(shown, monkeypatch):
    page = pb.GetTimelineResponse(more=True, next_cursor="NEXT")
    page.shots.add().shot.shot_id = "a1"
    monkeypatch.setattr("shotsift.api.service.QueryService.GetTimeline", lambda *_: page)
    *_, row, last = shown("search", "--channel=One", "--limit=1")
    assert "a1" in row and last.endswith("--cursor NEXT")


def test_one_hit_without_a_date_does_not_cost_the_others_theirs():
    dated = pb.Hit(channel="One", aired_at={"seconds": 1})
    hits = [Hit.of(hit, 1) for hit in (dated, dated, pb.Hit())]
    assert spare_columns(hits) == ("start", "source")
    assert spare_columns(hits[1:]) == ("aired", "channel")
