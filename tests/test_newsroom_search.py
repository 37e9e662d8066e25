"""Confidence, order, paging, repeats, examples, sequences and airtime."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, search

from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.indexer.service import Indexer
from shotsift.v1.query_pb2 import GetAirtimeRequest

BANK = bank("things", "cat", "dog")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def store(index, scores, looks=None, **source):
    """A raw score above 0 is a match."""
    indexer = Indexer(index, segment_shots=4)
    indexer.register(registration(BANK))
    for number, pair in enumerate(scores, 1):
        look = looks[number - 1] if looks else [1, 0, 0]
        indexer.store([scored(number, (BANK, pair), embedding=[look], **source)])


def ids(index, query, **options):
    return [hit.shot_id for hit in search(index, query, **options).hits]


@pytest.fixture
def index():
    with scratch_index() as index:
        yield index


def test_confidence_does_not_depend_on_the_rest_of_the_index(index):
    store(index, [(-3, 0), (-2, 0)])
    before = search(index, "cat")
    assert (before.hits[0].score, before.good_match) == (1, False)
    store(index, [(4, 1), (2, -1)], source="b")
    after = search(index, "cat")
    assert after.good_match
    assert after.hits[2].confidence == pytest.approx(before.hits[0].confidence, abs=0.005)
    assert ids(index, "cat and not dog", min_confidence=0.5) == ["b2"]


def test_a_sure_sentence_outweighs_a_doubtful_keyword_but_not_a_negation(index):
    store(index, [(-1, -3), (-1, 3), (-1, -3)], [[1, 0, 0], [1, 0, 0], [0, 1, 0]])
    request = "two cats behind a cat without a dog"
    assert ids(index, request, min_confidence=0.5) == ["a1"]
    assert ids(index, "cat and not dog", min_confidence=0.5) == []


def test_matches_sort_by_air_time_and_pages_join_up(index):
    store(index, [(1, 0), (-1, 0), (3, 0)], aired_at=NOON)
    store(index, [(2, 0)], source="b", aired_at=NOON + timedelta(seconds=1))
    store(index, [(4, 0)], source="c")
    assert ids(index, "cat", order="newest") == ["a3", "b1", "a1", "c1"]
    assert ids(index, "cat", order="oldest") == ["a1", "b1", "a3", "c1"]
    pages = [search(index, "cat", limit=2, offset=offset) for offset in (0, 2, 4)]
    assert [hit for page in pages for hit in page.hits] == search(index, "cat").hits
    assert [page.more for page in pages] == [True, True, False]


def test_repeats_are_listed_under_their_best_airing(index):
    looks = [[100, 1, 0], [0, 100, 0]] * 15 + [[0, 0, 100]]
    store(index, [(-n, 0) for n in range(31)], looks)
    found = search(index, "cat", group_repeats=True, limit=2)
    assert [(hit.shot_id, len(hit.repeats)) for hit in found.hits] == [("a1", 14), ("a2", 14)]
    assert found.more and found.hits[1].repeats[0].shot_id == "a4"


def test_examples_search_and_refine(index):
    looks = [[9, 1, 0], [0, 9, 1], [9, 0, 1], [0, 9, 2], [0, 0, 9]]
    store(index, [(5, 0), (4.9, 0), (4.8, 0), (4.7, 0), (0, 0)], looks)
    assert ids(index, "", like="a2")[:2] == ["a2", "a4"]
    assert ids(index, "", like=b"axis 2")[0] == "a5"
    assert ids(index, "cat", like="a2", unlike="a1")[:3] == ["a2", "a4", "a3"]
    with pytest.raises(NotFoundError, match="a9"):
        ids(index, "", like="a9")
    with pytest.raises(BadInputError, match="an example that is right"):
        ids(index, "", unlike="a1")


def test_a_sequence_keeps_to_one_channel_and_may_cross_files(index):
    store(index, [(0, 0), (9, 0)], channel="One", aired_at=NOON)
    store(index, [(0, 9)], source="b", channel="Two", aired_at=NOON + timedelta(seconds=2))
    store(index, [(0, 8)], source="c", channel="one", aired_at=NOON + timedelta(seconds=12))
    best = search(index, "cat then dog").hits[0]
    assert (best.shot_id, best.following[0].shot_id) == ("a2", "c1")
    assert best.score == pytest.approx(best.terms[0].score * best.terms[1].score)
    assert ids(index, "cat then dog", within_seconds=9) == ["a1"]


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 255)] * 2), max_size=8), st.integers(1, 4))
def test_sequences_are_the_best_that_trying_every_chain_finds(pairs, within):
    with scratch_index() as index:
        store(index, [(0, 0), (255, 255), *pairs])
        cat, dog = ({h.shot_number: h.score for h in search(index, q).hits} for q in ("cat", "dog"))
        best = {}
        for a, b, c in itertools.combinations(sorted(cat), 3):
            if max(b - a, c - b) - 1 <= within:
                best[a] = max(best.get(a, 0), cat[a] * dog[b] * (1 - cat[c]))
        hits = search(index, "cat then dog then not cat", within_seconds=within).hits
        assert {hit.shot_number: hit.score for hit in hits} == pytest.approx(best)


def test_airtime_splits_a_shot_at_the_hour_of_the_given_zone(index):
    aired = NOON + timedelta(minutes=29, seconds=58.5)
    store(index, [(1, 0), (1, 0), (-1, 0), (1, 0)], channel="=One", aired_at=aired)
    store(index, [(1, 0), (-1, 0)], source="b")

    def airtime(**options):
        request = GetAirtimeRequest(search=search_request("cat"), **options)
        return engine(index).airtime(request)

    assert airtime(time_zone="Asia/Kolkata").csv.decode("utf-8-sig").replace(
        '"', ""
    ).splitlines() == [
        "channel,start,matched_seconds,indexed_seconds",
        ",,1.0,2.0",
        "'=One,2026-03-04T17:00+05:30,1.5,1.5",
        "'=One,2026-03-04T18:00+05:30,1.5,2.5",
    ]
    (_, day) = airtime(by_day=True, time_zone="Pacific/Kiritimati").rows
    assert (day.start, day.matched_seconds) == ("2026-03-05", 3)
    window = search_request(
        "cat", since=aired + timedelta(seconds=0.9), until=aired + timedelta(seconds=1)
    )
    assert engine(index).airtime(GetAirtimeRequest(search=window)).rows[0].matched_seconds == 0.1
    with pytest.raises(BadInputError, match="no time zone"):
        airtime(time_zone="../x")
