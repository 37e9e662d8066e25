import math
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scores import bank, registration, scored, scratch_index, search

from shotsift.indexer.service import Indexer
from shotsift.v1.records_pb2 import Caption

BANK = bank("things", "podium")


def store(index, cues, shots, segment_shots=3, **source):
    """Cues are (start, end, text, track), and each shot gets the part that lies in it."""
    indexer = Indexer(index, segment_shots=segment_shots)
    indexer.register(registration(BANK))
    for n in shots:
        captions = [
            Caption(
                start_seconds=max(start, n - 1), end_seconds=min(end, n), text=text, track=track
            )
            for start, end, text, track in cues
            if start < n and end > n - 1
        ]
        indexer.store([scored(n, (BANK, [n]), embedding=[[1, n, 0]], captions=captions, **source)])


def numbers(index, query):
    return sorted(hit.shot_number for hit in search(index, query).hits)


@pytest.fixture(scope="module")
def index():
    cues = [
        (0, 0.5, "The bank left INTEREST", "en"),
        (0.5, 1, "rates alone.", "en"),
        (2, 3.5, "Être à Zürich, it's interest", "en"),
        (5, 6, "rates again", "en"),
        (6, 7, "interest", "en"),
        (7, 8, "rates", "fr"),
        (8, 9, '東京の天気 "NEAR(a b)" OR *', "en"),
        (9, 10, "interest", "en"),
        (
            12,
            13,
            "Biden's l'inflation U.S. 1,000 \u0915\u093e\u092e ガス \u0643\u064e\u062a\u064e\u0628",
            "xx",
        ),
        (24, 25, "rates", "en"),
    ]
    with scratch_index() as index:
        store(index, cues, range(1, 27))
        yield index


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('said:"interest rates"', [1, 3, 4, 6]),
        ('SAID: "etre a zurich it"', [3, 4]),
        ("said:alone or said:again", [1, 6]),
        ('said:"天気"', [9]),
        ('said:"near a b or"', [9]),
        ('said:"rate"', []),
        ("said:biden and said:inflation and said:us and said:1000", [13]),
        ("said:\u0915\u093e\u092e and said:ガス and said:\u0643\u062a\u0628", [13]),
        ("said:\u0915\u0940\u092e or said:カス", []),
        ("a podium with said:alone, and then said:again", [1, 2, 3, 4, 5]),
        ("said:interest and not said:zurich", [1, 7, 10]),
        ('a podium with said:"left interest"', [1, 2, 3, 4, 5, 6]),
        ("said:alone then said:again", [1]),
    ],
)
def test_words_are_found_across_captions_and_shots(index, query, found):
    assert numbers(index, query) == found


def test_captions_narrow_a_visual_search(index):
    hits = search(index, 'podium and said:"interest rates"').hits
    assert [hit.shot_number for hit in hits] == [*range(11, 0, -1)]
    assert [term.route for term in hits[0].terms] == ["name", "captions"]


def test_words_run_on_into_a_channels_next_source():
    noon = datetime(2026, 3, 4, 12, tzinfo=UTC)
    with scratch_index() as index:
        live = {"address": "udp://feed", "channel": "One", "locations": [], "duration_seconds": 2}
        store(index, [(1, 2, "interest", "CC1")], [1, 2], source="a", aired_at=noon, **live)
        later = noon + timedelta(seconds=2)
        store(index, [(0, 1, "rates", "CC1")], [1, 2], source="b", aired_at=later, **live)
        assert [hit.shot_id for hit in search(index, 'said:"interest rates"').hits] == ["a2", "b1"]


WORDS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3)


QUARTERS = st.sampled_from([0, 0, 1, 2, 3, 6, 45])


@given(st.lists(st.tuples(QUARTERS, QUARTERS, WORDS), min_size=1, max_size=6), WORDS, st.data())
def test_the_index_finds_what_reading_the_transcript_does(lines, phrase, data):
    cues, transcript, end = [], [], 0
    for pause, length, words in lines:
        start = end + pause / 4 + 0.125
        end = start + length / 4 + 0.125
        cues.append((start, end, " ".join(words), "en"))
        transcript += [("", ())] * (pause > 40)
        transcript += [(word, range(int(start) + 1, math.ceil(end) + 1)) for word in words]
    runs = (transcript[at : at + len(phrase)] for at in range(len(transcript)))
    matches = [run for run in runs if [word for word, _ in run] == phrase]
    with scratch_index() as index:
        order = data.draw(st.permutations(range(1, math.ceil(end) + 1)) | st.none())
        sizes = data.draw(st.sampled_from([4, 1000]))
        store(index, cues, order or range(1, math.ceil(end) + 1), segment_shots=sizes)
        found = numbers(index, f'said:"{" ".join(phrase)}"')
    assert found == sorted({n for run in matches for _, shots in run for n in shots})


@pytest.mark.parametrize("segment_shots", [21, 1000])
@pytest.mark.parametrize(
    ("before", "typed", "after", "phrase"),
    [
        ("higher interest", "ra", "rates today", "interest rates"),
        ("the west coast bank of", "th", "the west said", "bank of the west"),
        ("he said", "the bank o", "the bank of the west", "said the bank of"),
    ],
)
def test_words_run_through_a_caption_that_is_typed_at_a_cut(
    segment_shots, before, typed, after, phrase
):
    cues = [(20, 20.8, before, "CC1"), (20.8, 21, typed, "CC1"), (21, 22, after, "CC1")]
    with scratch_index() as index:
        store(index, cues, range(1, 24), segment_shots=segment_shots)
        assert numbers(index, f'said:"{phrase}"') == [21, 22]
