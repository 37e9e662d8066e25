"""Times and paths as people type them, and results as JSON."""

import json
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotsift.api.http.json_messages import from_json
from shotsift.cli.parser import build_parser
from shotsift.client import Client, to_json
from shotsift.client.api import SERVICE
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.core.times import read_duration, read_time
from shotsift.v1 import query_pb2 as pb

# The night before, London's clocks went forward.
NOW = datetime(2026, 3, 29, 12, tzinfo=UTC)


@pytest.fixture
def in_london(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("now", "03-29T12:00"),
        (" Yesterday ", "03-28T00:00"),
        ("yesterday 9:30", "03-28T09:30"),
        ("today", "03-29T00:00"),
        ("9:30", "03-29T08:30"),
        ("today 09:30Z", "03-29T09:30"),
        ("2h", "03-29T10:00"),
        ("1d", "03-28T12:00"),
        ("1h 30min ago", "03-29T10:30"),
        ("2026-07-01", "06-30T23:00"),
        ("20260701", "06-30T23:00"),
        ("2026-07-01 18:30+02:00", "07-01T16:30"),
        (date(2026, 7, 1), "06-30T23:00"),
    ],
)
def test_a_time_is_read_in_the_local_zone(in_london, typed, meant):
    assert read_time(typed, NOW) == datetime.fromisoformat(f"2026-{meant}Z")


@pytest.mark.parametrize("typed", ["", "2", "04/03/2026", "25:00", "2y", "9" * 12 + "w", "T"])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(BadInputError, match="is not a time like"):
        read_time(typed, NOW)


@given(st.integers(0, 99), st.integers(0, 99), st.integers(0, 99))
def test_lengths_of_time_add_up(hours, minutes, seconds):
    total = 3600 * hours + 60 * minutes + seconds
    assert read_duration(f"{hours}h{minutes}m {seconds}s") == read_duration(str(total)) == total


def test_commands_the_client_and_the_routes_take_the_same_times_and_paths(in_london):
    flags = build_parser().parse_args(["search", "dog", "--since=2026-07-01", "--until=2h"])
    assert abs(datetime.now(UTC) - timedelta(hours=2) - flags.until) < timedelta(minutes=1)
    wanted = search_request("dog", since="2026-07-01", until=date(2026, 7, 2), folders="/tv/é")
    assert wanted.since.ToDatetime(UTC) == flags.since
    for folder, since in [("/tv/é", "2026-07-01"), ("L3R2L8Op", "2026-06-30T23:00:00Z")]:
        fields = {"search": {"folders": [folder], "since": since, "until": "2026-07-02"}}
        found = from_json(json.dumps(fields).encode(), pb.GetAirtimeRequest()).search
        assert (found.since, found.until) == (wanted.since, wanted.until)
        assert found.folders == wanted.folders
    with pytest.raises(BadInputError, match="'soon' is not a time"):
        from_json(b'{"since": "soon"}', pb.SearchRequest())


def test_a_message_turns_into_plain_json():
    status = pb.GetStatusResponse(shots=7, shots_by_channel={"One": 7})
    status.channels.add(name="One").aired_from.FromDatetime(NOW)
    plain = json.loads(to_json({"status": status, "files": map(Path, ["/tv/a.ts"])}))
    assert plain["files"] == ["/tv/a.ts"], "files() and shots() yield their results"
    assert (plain["status"]["shots"], plain["status"]["lag"]) == (7, None)
    assert plain["status"]["shots_by_channel"] == {"One": 7}
    assert plain["status"]["channels"][0]["aired_from"] == "2026-03-29T12:00:00.000Z"


def test_the_client_has_a_method_for_each_call():
    folder = Path(Client.search.__code__.co_filename).parents[1]
    code = "".join(path.read_text() for path in folder.rglob("*.py"))
    assert [method.name for method in SERVICE.methods if f"api.{method.name}(" not in code] == []
