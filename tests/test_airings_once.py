"""What counts once in airtime, and what counts as a repeat."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, search
from texts import caption, written
from tiny_thresholds import tiny_thresholds  # noqa: F401

from shotsift.cli import airtime
from shotsift.client.requests import search_request
from shotsift.core.wording import are_same_words, wording_of
from shotsift.indexer.service import Indexer
from shotsift.v1.query_pb2 import Airtime, GetAirtimeRequest

BANK = bank("things", "cat")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
STUDIO, STREET = [100, 1, 0], [0, 100, 0]


@pytest.fixture
def index():
    with scratch_index() as index:
        Indexer(index).register(registration(BANK))
        yield index


def record(index, source, start, matches, channel="News"):
    """Each shot lasts ten minutes."""
    facts = {"source": source, "channel": channel, "aired_at": start}
    shots = [scored(n, (BANK, [9 if m else -9]), **facts) for n, m in enumerate(matches, 1)]
    for message in shots:
        message.shot.start_seconds *= 600
        message.shot.end_seconds *= 600
    Indexer(index, segment_shots=4).store(shots)


def rows(index, zone="UTC"):
    found = engine(index).airtime(GetAirtimeRequest(search=search_request("cat"), time_zone=zone))
    assert all(row.start.encode() in found.csv for row in found.rows)
    return [(r.channel, r.start[11:], r.matched_seconds, r.indexed_seconds) for r in found.rows]


def test_overlapping_recordings_of_a_channel_count_once(index):
    record(index, "a", NOON, [1, 1, 0, 0, 0, 0])
    record(index, "b", NOON + timedelta(minutes=15), [1, 0, 0, 0, 0, 1], "NEWS")
    record(index, "c", NOON, [1], "Other")
    for source in "de":
        record(index, source, NOON, [1], "")
    assert rows(index) == [
        ("", "12:00+00:00", 1200, 1200),
        ("News", "12:00+00:00", 1500, 3600),
        ("News", "13:00+00:00", 600, 900),
        ("Other", "12:00+00:00", 600, 600),
    ]


def test_the_hour_that_comes_twice_has_two_rows(index):
    record(index, "a", datetime(2026, 10, 25, 0, 50, tzinfo=UTC), [1, 0, 0])
    assert [row[1:] for row in rows(index, "Europe/Paris")] == [
        ("02:00+02:00", 600, 600),
        ("02:00+01:00", 0, 1200),
    ]


def test_printed_rows_add_up_to_their_totals(capsys):
    figures = {"start": "then", "matched_seconds": 1.004, "indexed_seconds": 3600}
    airtime._print_chart([Airtime(channel=name, **figures) for name in "AAAB"], "hour")
    assert [line.split()[:4] for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["A", "then", "0:00:01.00", "1:00:00.00"],
        ["A", "then", "0:00:01.01", "1:00:00.00"],
        ["A", "then", "0:00:01.00", "1:00:00.00"],
        ["A", "total", "0:00:03.01", "3:00:00.00"],
        ["B", "then", "0:00:01.01", "1:00:00.00"],
        ["all", "total", "0:00:04.02", "4:00:00.00"],
    ]


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 12)), min_size=1))
def test_rounding_keeps_the_total_and_never_matches_more_than_was_indexed(pairs):
    some, every = np.cumsum(pairs, axis=1).T
    matched = airtime._hundredths((some / 1000).tolist())
    indexed = np.array(airtime._hundredths((every / 1000).tolist(), least=matched))
    assert sum(matched) == (some.sum() + 5) // 10 and (indexed >= matched).all()
    assert (abs(indexed * 10 - every) < 10).all()


def show(index, source, looks, texts=None, **facts):
    """Earlier shots score higher, and so do those of earlier sources."""
    messages = [
        scored(n, (BANK, [999 - 200 * "abcd".index(source) - n]), source=source, **facts)
        for n in range(1, len(looks) + 1)
    ]
    for message, look, lines in zip(messages, looks, texts or [[]] * len(looks), strict=True):
        message.embeddings.append(np.array(look, "<i2").tobytes())
        message.model = "test-model"
        message.shot.captions.extend(lines)
    for start in range(0, len(messages), step := 2 + len(messages) // 4):
        Indexer(index, segment_shots=2).store(messages[start : start + step])


def groups(index, query="cat"):
    hits = search(index, query, group_repeats=True).hits
    return [" ".join(shot.shot_id for shot in (hit, *hit.repeats)) for hit in hits]


def test_the_parts_of_a_long_shot_are_not_its_repeats(index):
    show(index, "a", [STUDIO, [100, 0, 40], STUDIO, STUDIO, STREET, STUDIO])
    assert groups(index) == ["a1 a6", "a2", "a3", "a4", "a5"]


def test_a_long_shot_that_airs_again_is_paired_part_by_part(index):
    for source in "ab":
        show(index, source, [STUDIO] * 3)
    assert groups(index) == ["a1 b1", "a2 b2", "a3 b3"]


def test_a_fixed_camera_has_no_repeats_even_across_a_feed_s_sources(index):
    for at, source in enumerate("ab"):
        feed = {"address": "http://feed", "channel": "Cam", "duration_seconds": 70}
        show(index, source, [STUDIO] * 70, aired_at=NOON + timedelta(seconds=70 * at), **feed)
    assert len(groups(index)) == 140


def test_different_statements_are_not_repeats(index):
    show(index, "a", [STUDIO])
    lines = ["The minister will stay", "The minister will go", "THE MINISTER WILL STAY."]
    for source, line in zip("bcd", lines, strict=True):
        show(index, source, [STUDIO], [[caption(0, 1, line), written(0, 1, f"minister {source}")]])
    assert groups(index) == ["a1 b1 d1", "c1"]
    assert sorted(groups(index, "said:minister")) == ["b1 d1", "c1"]
    assert len(groups(index, "text:minister")) == 3


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("so the rates will rise today", "the rates will rise today, he", True),
        ("the rates will rise today", "the rates will not rise today", False),
        ("the rates will rise today", "today", False),
        ("部长今天宣布辞职", "今天宣布辞职了", True),
        ("部长今天宣布辞职", "部长今天宣布留任", False),
        ("rates", "", False),
    ],
)
def test_words_may_shift_but_not_change(one, other, is_same):
    wordings = [wording_of([caption(0, 1, text)]) for text in (one, other)]
    assert are_same_words(*wordings) == are_same_words(*wordings[::-1]) == is_same
