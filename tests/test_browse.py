"""Timelines, listings and single shots, and their tables on the command line."""

import json
import os
import time
from datetime import UTC, date, datetime, timedelta
from unittest.mock import create_autospec

import numpy as np
import pytest
from filling import command
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st
from rich.cells import cell_len
from scores import bank, registration, scored, scratch_index, search
from texts import caption, service_of, spoken, store

from shotsift.api.status import describe
from shotsift.app.storage import open_index
from shotsift.cli.fitting import fitted_lines
from shotsift.client import BadInputError, NotFoundError, to_json
from shotsift.client.calls.browse import BrowseCalls
from shotsift.concepts.calibration import calibration_of, calibrations_of
from shotsift.concepts.defaults import default_banks
from shotsift.config.settings import Settings
from shotsift.indexer.service import Indexer
from shotsift.models import spec
from shotsift.query.browse import summary
from shotsift.query.browse.columns import Columns
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Location
from shotsift.v1.storage_pb2 import ChannelState

BANK = bank("animals", "cat", "dog")
EVENING = datetime(2026, 3, 4, 18, tzinfo=UTC)
GUIDE = """<tv><channel id="1"><display-name>One</display-name></channel>
<programme channel="1" start="20260304180000 +0000"><title>News</title></programme>
<programme channel="1" start="20260304180002 +0000"><title>Sport</title></programme>
<programme channel="1" start="20260304180004 +0000" stop="20260304190000 +0000">
<title>News</title></programme></tv>"""


def at(seconds):
    return EVENING + timedelta(seconds=seconds)


def record(index, name, start, shots, channel="One", only=None, **fields):
    """A source of one-second shots. The odd ones show a cat, and every third a dog."""
    indexer = Indexer(index, segment_shots=5)
    indexer.register(registration(BANK))
    facts = {"total_shots": shots, "duration_seconds": shots, "channel": channel} | fields
    if start is not None:
        facts["aired_at"] = at(start)
    pairs = ((n, (BANK, [n % 2 * 4 - 2, 3 if n % 3 == 0 else -3])) for n in range(1, shots + 1))
    indexer.store(
        [scored(*pair, source=name, **facts) for pair in pairs if not only or pair[0] in only]
    )


def feed(index, name, start, shots, **fields):
    facts = {"address": "http://feed", "locations": [], "total_shots": None}
    record(index, name, start, shots, **facts | fields)


def client_of(service):
    return BrowseCalls(service)


def ids(shots):
    return " ".join(entry.shot.shot_id for entry in shots)


@pytest.fixture
def index(settings):
    with open_index(settings, create=True) as index:
        yield index


@pytest.fixture
def client(settings, index):
    with service_of(settings, index) as service:
        yield client_of(service)


def test_overlapping_recordings_are_shown_once_with_gaps(index, client):
    record(index, "a", 0, 6)
    record(index, "b", 3.5, 5)
    record(index, "inside", 1, 2)
    record(index, "c", 20, 4, only={1, 4})
    record(index, "undated", None, 1)
    record(index, "other", 0, 3, "Two")
    page = client.timeline(channel="ONE", since=at(-10), until=at(30), summary=True)
    assert ids(page.shots) == "a1 a2 a3 a4 a5 a6 b3 b4 b5 c1 c4"
    gaps = [(gap.start, gap.seconds) for gap in page.summary.gaps]
    assert gaps == [(at(-10), 10), (at(8.5), 11.5), (at(21), 2), (at(24), 6)]
    assert [s.gap_before for s in page.shots if s.gap_before] == page.summary.gaps[1:3]
    assert (page.summary.seconds, page.summary.gap_seconds) == (10.5, 29.5)
    assert "no air time" in page.notes[0] and "overlap by 4 s" in page.notes[1]
    assert ids(client.shots(channel="One")).endswith("c4 undated1")
    assert len([*client.shots(channel="One", overlaps=True)]) == 16
    assert client.timeline(channel="One", at=at(15)).shots[0].gap_before.seconds == 11.5
    assert ids(client.timeline(at=page.shots[3].shot, limit=2).shots) == "a4 a5"
    assert ids(client.timeline("/video/b.mp4", at=1.5, limit=2).shots) == "b2 b3"
    assert json.loads(to_json(page))["summary"]["gaps"][0]["start"] == "2026-03-04T17:59:50.000Z"


@limits(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.none() | st.integers(0, 12), st.integers(1, 7)), min_size=1, max_size=5),
    st.integers(1, 4),
    st.booleans(),
)
def test_pages_give_each_shot_once_in_both_directions(recordings, limit, overlaps):
    with scratch_index() as index, service_of(Settings(), index) as service:
        for name, (start, shots) in zip("abcde", recordings, strict=False):
            record(index, name, start and 2 * start, 2 * shots)
        client, span = client_of(service), {"channel": "One", "overlaps": overlaps}
        whole = client.timeline(**span, summary=True)
        forward = [client.timeline(**span, limit=limit)]
        while forward[-1].more:
            forward.append(client.timeline(**span, limit=limit, cursor=forward[-1].next_cursor))
        backward = [client.timeline(**span, limit=limit, latest=True)]
        while cursor := backward[0].previous_cursor:
            backward.insert(0, client.timeline(**span, limit=limit, cursor=cursor))
    for pages in (forward, backward):
        shown = [(s.shot.shot_id, s.gap_before) for page in pages for s in page.shots]
        assert shown == [(s.shot.shot_id, s.gap_before) for s in whole.shots]
    aired = [at(2 * s + n) for s, shots in recordings if s is not None for n in range(2 * shots)]
    undated = sum(2 * shots for start, shots in recordings if start is None)
    expected = [*sorted(aired if overlaps else set(aired)), *[None] * undated]
    assert [entry.shot.aired_at for entry in whole.shots] == expected
    assert whole.summary.seconds == len(set(aired)) + undated


def test_a_cursor_follows_a_feed_and_a_file_that_is_still_being_indexed(index, client):
    feed(index, "live1", 0, 3)
    page = client.timeline(channel="One")
    waiting = client.timeline(channel="One", cursor=page.next_cursor)
    assert not (page.more or waiting.shots)
    assert ids(client.timeline(channel="One", cursor=waiting.previous_cursor).shots) == ids(
        page.shots
    )
    feed(index, "live1", 0, 4)
    feed(index, "live2", 9, 3, gap_reason="the feed stalled")
    record(index, "x", 20, 2, total_shots=None, duration_seconds=0)
    later = client.timeline(channel="One", cursor=waiting.next_cursor).shots
    assert ids(later) == "live14 live21 live22 live23 x1 x2"
    assert later[1].gap_before.reason == "the feed stalled"
    # After its clock moves back, a feed's video is new.
    feed(index, "live3", 9, 2)
    assert "live31" in ids(client.shots(channel="One"))


def test_concepts_have_the_confidence_of_a_search_and_their_share(index, client):
    record(index, "a", 0, 12)
    page = client.timeline(channel="One", summary=True)
    names = [[concept.name for concept in entry.concepts] for entry in page.shots]
    assert names[:3] == [["cat"], [], ["dog", "cat"]]
    sure = {hit.shot_id: hit.confidence for hit in search(index, "dog").hits}
    assert page.shots[2].concepts[0].confidence == pytest.approx(sure["a3"], abs=1e-5)
    shares = [(concept.name, round(concept.share, 3)) for concept in page.summary.concepts]
    assert shares == [("cat", 0.5), ("dog", 0.333)]


@pytest.mark.parametrize("days", [1, 16, 32, 64, 90])
def test_a_long_span_is_judged_in_few_segments_from_all_times_of_day(days):
    hours = np.arange(days * 24).repeat(50)
    chosen, weights = summary._sample(summary._in_few_segments(np.full(len(hours), 7), hours))
    assert len(set(hours[chosen])) in (24, 32) and len(chosen) == 1000
    for part in hours % 24 < 8, hours < days * 8:
        assert np.average(part[chosen], weights=weights) == pytest.approx(1 / 3, abs=0.1)


def test_a_summary_reads_no_more_segments_than_its_limit(index, client, monkeypatch):
    for hour in range(6):
        record(index, f"h{hour}", 60 * hour, 6)
    monkeypatch.setattr(summary, "_SAMPLE_SEGMENTS", 2)
    monkeypatch.setattr(
        Columns, "_in", read := create_autospec(Columns._in, side_effect=Columns._in)
    )
    whole = client.timeline(channel="One", summary=True, limit=1).summary
    assert (whole.shots, [concept.name for concept in whole.concepts]) == (36, ["cat", "dog"])
    assert len(index.snapshot().segments) > 3 == read.call_count


def test_a_guide_gives_titles_to_show_and_to_filter_by(settings, index, client, tmp_path):
    record(index, "a", 0, 6)
    (tmp_path / "guide.xml").write_text(GUIDE)
    assert command(settings, "guide", tmp_path / "guide.xml") == 0
    page = client.timeline(channel="One", summary=True)
    assert [entry.shot.title for entry in page.shots][1:5] == ["News", "Sport", "Sport", "News"]
    assert [(t.title, t.start) for t in page.summary.titles][1] == ("Sport", at(2))
    news = client.timeline(channel="One", titles="news", summary=True)
    assert (ids(news.shots), news.summary.seconds, news.summary.gaps) == ("a1 a2 a5 a6", 4, [])


def test_near_synonyms_are_left_out_and_broad_concepts_come_last(index, client):
    banks = [*default_banks().values()]
    wanted = {"person": 9, "knife": 4, "cleaver": 3, "podium": 1, "dog": -1}

    def scores(own):
        curves = calibrations_of(own)
        assert curves[7] == calibration_of(own, 7)
        odds = np.array([wanted.get(concept.name, -9) for concept in own.concepts])
        return own, odds * [c.spread for c in curves] + [c.midpoint for c in curves]

    indexer, message = Indexer(index, segment_shots=5), scored(1, *map(scores, banks))
    indexer.register(Registration(model=spec.MODEL, embedding_width=3, banks=banks))
    message.model = spec.MODEL
    indexer.store([message])
    assert [c.name for c in client.shot("a1").concepts] == ["knife", "podium", "person"]


def test_channels_days_and_files_are_listed_in_pages(index, client):
    record(index, "a", 0, 4)
    record(index, "again", 2, 4)
    record(index, "midnight", 6 * 3600 - 1, 3)
    record(index, "É", None, 2, "Two", only={1})
    record(index, "b", None, 1, "", locations=[Location(path=b"/video2/b.mp4")])
    one, two = client.channels()
    assert (one.shots, one.seconds, one.aired_from, two.undated_files) == (11, 9, EVENING, 1)
    days = [(day.day, day.seconds) for day in client.days("one", time_zone="UTC")]
    assert days == [(date(2026, 3, 5), 2), (date(2026, 3, 4), 7)]
    assert [day.seconds for day in client.days("One", time_zone="Asia/Tokyo")] == [9]
    assert [(f.source_id, f.complete) for f in client.files(containing="/E.")] == [("É", False)]
    assert [f.source_id for f in client.files("One", since=at(5), until=at(9))] == ["again"]
    assert "b1" not in ids(client.shots("/video/"))
    for listing in pb.Listing.values():
        request = pb.ListSourcesRequest(listing=listing, time_zone="UTC")
        request.channel = "One" if listing == pb.LISTING_DAYS else ""
        whole, joined, request.limit = client.api.ListSources(request), pb.ListSourcesResponse(), 1
        while not joined.ByteSize() or request.cursor:
            joined.MergeFrom(page := client.api.ListSources(request))
            request.cursor, joined.next_cursor = page.next_cursor, ""
        assert joined == whole


def test_bad_requests_name_their_cause(index, client):
    record(index, "a", 0, 2)
    for cause, options in {
        "a timeline is of": {},
        "not a timeline's cursor": {"channel": "One", "cursor": "é"},
        "earlier than until": {"channel": "One", "since": at(1), "until": at(0)},
        "goes by air time": {"channel": "One", "at": 3},
        "no time at which": {"source": "/video/a.mp4", "at": float("nan")},
    }.items():
        with pytest.raises(BadInputError, match=cause):
            client.timeline(**options)
    with pytest.raises(BadInputError, match="at most 1,000"):
        client.api.GetTimeline(pb.GetTimelineRequest(channel="One", limit=1001))
    for options in ({"channel": "None"}, {"source": "/video/a"}):
        with pytest.raises(NotFoundError):
            client.timeline(**options)


def test_a_channels_transcript_gives_overlapping_recordings_once(index, client):
    lines = [
        caption(1, 3, "First."),
        caption(5, 7, "Across."),
        spoken(4.5, "One two three four five."),
    ]
    store(index, lines, [0, 4, 6], source="a", channel="One", aired_at=at(0))
    store(index, lines, [1, 4, 8, 9], source="b", channel="One", aired_at=at(1))
    transcript = client.transcript(channel="One", until=at(12), kinds=["captions", "speech"])
    said = [(line.start, line.end, line.text) for line in transcript.lines]
    assert said == [(1, 3, "First."), (4.5, 7, "One two three four five."), (5, 7, "Across.")]
    assert "3 s of the 12 s is not indexed" in transcript.notes


def test_the_command_line_lists_and_shows_shots(settings, index, capsys, tmp_path):
    def run(*arguments, status=0):
        assert command(settings, *arguments) == status
        return capsys.readouterr()

    def listed(*arguments):
        printed = run("search", "--json", *arguments)
        return [json.loads(line)["shot_id"] for line in printed.out.splitlines()], printed.err

    record(index, "a", 0, 3, fingerprint="same")
    record(index, "b", 60, 2)
    record(index, "c", 3600, 3, "Two", fingerprint="same")
    assert listed("--channel=one")[0] == ["a1", "a2", "a3", "b1", "b2"]
    assert listed("--file=/video/b.mp4", "--sort=newest")[0] == ["b2", "b1"]
    assert listed(f"--since={at(61)}", "--offset=1")[0] == ["c1", "c2", "c3"]
    cursor = listed("--channel=one", "--limit=2")[1].split()[-1]
    assert listed("--channel=one", f"--cursor={cursor}")[0] == ["a3", "b1", "b2"]
    table = run("search", "--channel=One")
    assert table.out.splitlines()[4].startswith("-- a gap of 0:00:57.00 from ")
    assert "One: 5 shots in 0:00:05.00" in table.err and "cat 60%" in table.err
    run("search", "--channel=One", "--export", tmp_path / "day.csv")
    assert len((tmp_path / "day.csv").read_text().splitlines()) == 6
    assert "needs a query" in run("search", "--channel=One", "--second-look=1", status=1).err
    assert "2026-03-04  0:00:05.00" in run("list", "days", "--channel=One", "--time-zone=UTC").out

    facts = " ".join(run("show", "a3").out.split())
    assert "Concepts: dog 0.95, cat 0.88 Captions: unknown" in facts and "Also aired: Two" in facts
    assert listed(*facts.partition("shotsift search ")[2].split()[:3])[0][0] == "a3"
    own = json.loads(run("show", "a3", "--json").out.splitlines()[-1])
    assert (own["rank"], [other["shot_id"] for other in own["airings"]]) == (0, ["c3"])
    header, best, *_, worst = run("search", "dog").out.splitlines()
    assert header.split()[:3] == ["rank", "confidence", "score"]
    assert "weak" not in best and "0.05 weak" in worst


def test_a_terminal_gets_a_table_that_fits(settings, index, capsys, monkeypatch):
    path = b"/archive" + b"/folder" * 20 + b"/evening.mp4"
    record(index, "a", None, 3, locations=[Location(path=path)])
    command(settings, "search", "cat")
    assert os.fsdecode(path) in capsys.readouterr().out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    for arguments in (["search", "cat"], ["search", "--channel=One"], ["list", "files"]):
        command(settings, *arguments)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= 60 and "/evening.mp4" in lines[1]


@limits(max_examples=30, derandomize=True)
@given(
    st.lists(st.tuples(*[st.text("a é語\n\x1b", max_size=150)] * 3), min_size=1, max_size=4),
    st.integers(30, 120),
)
def test_any_text_fits_and_ids_stay_whole(cells, width):
    rows = [["id-12345", *row] for row in cells]
    header, parts = ["shot", "source", "more", "quote"], {"optional": ["more"], "below": ["quote"]}
    lines = [*fitted_lines(header, rows, width, **parts)]
    assert max(map(cell_len, lines)) <= width
    assert sum(line.startswith("id-12345") for line in lines) == len(rows)


def test_status_summarizes_many_files(settings, index, capsys):
    for number in range(12):
        record(index, f"f{number}", None, 2, f"C{number}", only={1, 2 if number else 1})
    command(settings, "status")
    summary = capsys.readouterr().out
    assert "12, of which 1 partly indexed; --all" in summary and "and 2 more" in summary
    assert "f3.mp4" not in summary
    command(settings, "status", "--all")
    assert capsys.readouterr().out.count(".mp4") == 12
    command(settings, "status", "--json")
    assert len(json.loads(capsys.readouterr().out)["sources"]) == 12


@pytest.mark.parametrize(
    ("state", "heard_ago", "reason"),
    [
        ("on air", 5, None),
        (None, 900, None),
        ("it does not answer", 5, "it does not answer"),
        ("on air", 900, "it is on air, but its shots do not reach the index"),
    ],
)
def test_a_channel_that_is_down_has_an_ongoing_gap(index, state, heard_ago, reason):
    now = time.time()
    feed(index, "live1", 0, 3, seen_micros=int((now - heard_ago) * 1e6))
    states = {"One": ChannelState(state=state, held_until=now + 60)} if state else {}
    (channel,) = describe(index.snapshot(), {}, states, brief=True).channels
    assert (channel.down, channel.ongoing_gap.reason) == (bool(reason), reason or "")
    assert not (channel.gaps or channel.gap_seconds)
    assert not reason or channel.down_since.ToDatetime(UTC) == at(3)


def test_a_channels_status_follows_its_growing_source(index):
    # The last source is read under earlier dates, as after a clock has moved back.
    steps = [(1, 0, 3), (1, 0, 5), (2, 9, 1), (2, 9, 2), (3, 4, 2), (3, 4, 3)]
    for (number, start, shots), wanted in zip(
        steps, [(3, 0), (5, 0), (6, 4), (7, 4), (8, 3), (9, 2)], strict=True
    ):
        feed(index, f"live{number}", start, shots, only={shots})
        (channel,) = describe(index.snapshot(), {}, {}, brief=True).channels
        assert (channel.seconds, channel.gap_seconds) == wanted
