"""Searches over several shards, beside the same searches in one index."""

import gc
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st
from peers import Replica, across
from scores import bank, engine, registration, scored, scratch_index, seal

from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError, NotFoundError, ShardUnavailableError
from shotsift.core.limits import FUSIONS
from shotsift.core.records import bank_key
from shotsift.index.shards import SpreadingError
from shotsift.indexer.service import Indexer
from shotsift.query.shards.serving import answer_steps
from shotsift.query.shards.steps import ShardSteps
from shotsift.v1.query_pb2 import (
    Example,
    FindConceptsRequest,
    GetAirtimeRequest,
    SearchRequest,
    ShotRef,
)
from shotsift.v1.records_pb2 import Caption
from shotsift.v1.shards_pb2 import SearchPlan, ShardRequest, ShardStep

BANK, LATE = bank("things", "a", "b", "c", "flat"), bank("late", "d")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
# The channel, and seconds after noon. The first two meet, so sequences and phrases cross over.
SOURCES = [
    ("One", 0),
    ("one", 24),
    ("Two", 3590),
    ("Three", None),
    ("", None),
    ("", 9),
    ("Four", 5),
]
SHOTS = 24
LOOKS = np.array([[99, 0, 0], [0, 99, 0], [0, 0, 99], [70, 70, 0], [-99, 9, 0]])


@cache
def batches():
    """Each is of one source. Few values, so that there are ties, and repeats across channels."""
    random, found = np.random.default_rng(0), []
    for first in range(1, SHOTS, 12):
        for source, (channel, aired) in enumerate(SOURCES):
            dated = {} if aired is None else {"aired_at": NOON + timedelta(seconds=aired)}
            messages = [
                scored(
                    n,
                    *[(BANK, [*random.integers(0, 4 + source, 3), 1]), (LATE, [random.random()])][
                        : 1 + (source in (0, 2, 4))
                    ],
                    source=f"s{source}-",
                    channel=channel,
                    embedding=[LOOKS[random.integers(len(LOOKS))].tolist()],
                    captions=[Caption(text=random.choice(["yes", "no"]))] if source != 2 else None,
                    **dated,
                )
                for n in range(first, first + 12)
            ]
            found.append((source, messages))
    return found


@pytest.fixture(scope="module")
def sharded():
    """Gives the indexes of a sharding, which names each source's shard, with the count last."""

    @cache
    def build(*shards):
        indexes = [stack.enter_context(scratch_index()) for _ in range(shards[-1])]
        for index in indexes:
            Indexer(index).register(registration(BANK, LATE))
        for number, (source, messages) in enumerate(batches()):
            Indexer(index := indexes[shards[source]]).store(messages)
            # Every sharding seals the same shots together, and so rounds their scores alike.
            if number < len(batches()) - 3:
                seal(index)
        for index in indexes:  # Last, or a shard would refuse sources that the hash puts elsewhere.
            with index.edit() as edit:
                edit.put("meta", "shards", str(len(indexes)).encode())
        return indexes

    with ExitStack() as stack:
        yield build


def sharding(seed):
    random = np.random.default_rng(seed)
    shards = random.integers(count := 2 + seed, size=len(SOURCES) - 1).tolist()
    return shards[0], *shards, count


def in_one(sharded, **options):
    return engine(sharded(*[0] * len(SOURCES), 1)[0], **options)


def spread(sharded, seed, replicas=(0, 1, 2, 1, 2, 0, 1), **options):
    engines = [engine(index, **options) for index in sharded(*sharding(seed))]
    peers = [None, Replica(engines), Replica(engines)]
    return across(engines, [peers[replica] for replica in replicas])


def plain(message):
    """Sums that are added in another order differ in their last bits."""

    def rounded(value):
        if isinstance(value, dict):
            return {k: rounded(v) for k, v in value.items() if k != "nextCursor"}
        if isinstance(value, list):
            return [*map(rounded, value)]
        return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value

    return rounded(MessageToDict(message))


FORMULAS = st.recursive(
    st.sampled_from([*"abcd", "flat", "said:yes", 'said:"yes no"', '"axis 1"']),
    lambda parts: st.one_of(
        parts.map("(not {})".format),
        st.builds("({} {} {})".format, parts, st.sampled_from(["and", "and", "or"]), parts),
    ),
    max_leaves=4,
)
FILTERS = st.sampled_from(
    [
        {},
        {},
        {"channels": ["one", "four"]},
        {"channels": "none"},
        {"until": NOON + timedelta(0, 30)},
    ]
)
EXAMPLES = st.lists(
    st.builds(
        Example,
        shot=st.sampled_from([ShotRef(shot_id=f"s{n}-3") for n in range(7)]),
        wrong=st.booleans(),
    ),
    max_size=2,
)
SEEDS, REPLICAS = st.integers(0, 4), st.lists(st.integers(0, 2), min_size=7, max_size=7)


@settings(max_examples=60)
@given(SEEDS, REPLICAS, st.lists(FORMULAS, min_size=1, max_size=2), FILTERS, st.data())
def test_any_sharding_gives_the_pages_of_one_index(sharded, seed, replicas, steps, where, data):
    request = search_request(
        " then ".join(steps),
        fusion=data.draw(st.sampled_from(FUSIONS)),
        limit=data.draw(st.sampled_from([1, 7, 30])),
        order=data.draw(st.sampled_from(["score", "score", "newest", "oldest"])),
        **where,
    )
    request.group_repeats, request.offset = data.draw(st.booleans()), data.draw(st.integers(0, 1))
    request.examples.extend(data.draw(EXAMPLES) if len(steps) == 1 else ())
    compile_from = data.draw(st.sampled_from([0, 10**9]))
    engines = in_one(sharded), spread(sharded, seed, replicas, compile_from=compile_from)
    cursors = "", ""
    for _ in range(3):
        answers = []
        for own, request.cursor in zip(engines, cursors, strict=True):
            answers.append(own.search(request))
        assert MessageToDict(answers[1]) | {"nextCursor": 0} == plain(answers[0]) | {
            "nextCursor": 0
        }
        if not all(cursors := [answer.next_cursor for answer in answers]):
            break


@settings(max_examples=25)
@given(SEEDS, REPLICAS, FORMULAS, FILTERS, st.booleans())
def test_any_sharding_gives_the_airtime_of_one_index(sharded, seed, replicas, query, where, by_day):
    request = GetAirtimeRequest(search=search_request(query, **where), by_day=by_day)
    assert spread(sharded, seed, replicas).airtime(request) == in_one(sharded).airtime(request)


def test_concepts_are_counted_over_all_shards(sharded):
    request = FindConceptsRequest(word="d")
    found = spread(sharded, 2).find_concepts(request)
    assert found == in_one(sharded).find_concepts(request)
    assert found.concepts[0].shots == 3 * SHOTS


class ByColour:
    def look(self, picture, texts, *, is_urgent):
        return [float(picture.mean())] * len(texts)


def test_each_shot_is_looked_at_in_its_own_shard(sharded, monkeypatch):
    def picture(looks, view, snapshot):
        assert snapshot.locate(view.shot)
        return np.array([view.shot[1] % 5 * 4 - 8]), 0, 0

    monkeypatch.setattr("shotsift.query.look.shots.ShotLooks._picture", picture)
    one, many = in_one(sharded, looker=ByColour()), spread(sharded, 3, looker=ByColour())
    request = search_request("a", limit=12, second_look=10)
    assert [h.shot_id for h in many.search(request).hits] == [
        h.shot_id for h in one.search(request).hits
    ]
    assert all(hit.second_look.answers for hit in many.search(request).hits[:10])
    every = GetAirtimeRequest(search=search_request("d", second_look=100))
    assert MessageToDict(many.airtime(every)) == plain(one.airtime(every))
    every.search.second_look = 30
    check, whole = many.airtime(every).check, one.airtime(every).check
    assert check.shots == 30 and whole.low_share < check.share < whole.high_share


@pytest.mark.parametrize("answers", range(5))
def test_an_answer_says_which_shards_it_lacks(sharded, answers):
    """The replica dies at each step in turn."""
    *shards, count = sharding(1)
    engines = [engine(index) for index in sharded(*shards, count)]
    peers = [Replica(engines, answers if shard == shards[0] else 99) for shard in range(count)]
    request = search_request("a", limit=1000, group_repeats=True)
    found = across(engines, peers).search(request)
    left = {f"s{source}-" for source, shard in enumerate(shards) if shard != shards[0]}
    assert {shot.source_id for hit in found.hits for shot in (hit, *hit.repeats)} == left
    assert (found.missing_shards, found.shots_searched) == ([shards[0]], SHOTS * len(left))
    assert "is not whole" in found.notes[0]

    airtime = across(engines, peers).airtime(GetAirtimeRequest(search=request))
    assert airtime.missing_shards == [shards[0]] and "is not whole" in airtime.notes[0]
    with pytest.raises(ShardUnavailableError):
        across(engines, peers).search(SearchRequest(examples=[Example(shot={"shot_id": "s0-1"})]))


def test_the_pages_after_a_partial_one_are_partial_too(sharded):
    """Or they would pass for whole, though they skip that shard's better hits."""
    engines = [engine(index) for index in sharded(*sharding(0))]
    without, whole = across(engines, [None, Replica(engines, 0)]), across(engines, [None, None])
    first = without.search(search_request("a", limit=5))
    second = whole.search(search_request("a", limit=5, cursor=first.next_cursor))
    assert second.missing_shards == [1] and "is not whole" in second.notes[0]
    assert [*first.hits, *second.hits] == [*without.search(search_request("a", limit=10)).hits]


def test_an_index_is_not_called_empty_while_a_shard_is_missing(sharded):
    engines = [engine(index) for index in sharded(*[1] * len(SOURCES), 2)]
    found = across(engines, [None, Replica(engines, 0)]).search(search_request("a"))
    assert not found.hits and ["is not whole" in note for note in found.notes] == [True]


def test_with_no_shard_there_is_no_answer(sharded):
    engines = [engine(index) for index in sharded(*sharding(0))]
    with pytest.raises(ShardUnavailableError, match="shards 0, 1 are"):
        across(engines, [Replica(engines, 0)] * 2).search(search_request("a"))
    with pytest.raises(NotFoundError):
        spread(sharded, 0).search(SearchRequest(examples=[Example(shot={"shot_id": "nowhere"})]))


def test_a_shard_of_another_count_is_refused(sharded):
    engines = [engine(sharded(*sharding(0))[0]), engine(sharded(*sharding(1))[1])]
    with pytest.raises(SpreadingError):
        across(engines, [None, None]).search(search_request("a"))
    cursor = spread(sharded, 0).search(search_request("a", limit=1)).next_cursor
    with pytest.raises(BadInputError, match="shards have changed"):
        spread(sharded, 1).search(search_request("a", cursor=cursor))


def test_a_plan_cannot_read_past_a_bank(sharded):
    term = {"text": "a", "concept": {"columns": [{"bank": bank_key(BANK), "position": 4}]}}
    plan = SearchPlan(terms=[term], root=[{"keyword": 0}], asked=[{"keyword": 0}])
    request = ShardRequest(steps=[ShardStep(bind={})], plan=plan)
    with pytest.raises(BadInputError, match="does not have"):
        next(answer_steps([request], lambda _: in_one(sharded).served))


@pytest.mark.parametrize("query", ["a and said:yes", '"axis 1"', "a then b"])
def test_a_finished_search_holds_no_shards_work(sharded, query):
    """A cycle would keep every shard's arrays until the next collection."""
    searched, request = spread(sharded, 1), search_request(query, group_repeats=True)
    gc.collect()
    gc.disable()
    try:
        assert searched.search(request).hits
        left = [each for each in gc.get_objects() if type(each) is ShardSteps]
    finally:
        gc.enable()
    assert not left


def test_a_stream_that_is_cancelled_holds_no_shards_work(sharded):
    """Most streams end so, and gRPC keeps the error in a cycle."""

    def requests():
        yield ShardRequest(steps=[ShardStep(open={})])
        raise ConnectionError

    gc.collect()
    with pytest.raises(ConnectionError) as raised:
        list(answer_steps(requests(), lambda _: in_one(sharded).served))
    assert raised.tb and not any(type(each) is ShardSteps for each in gc.get_objects())


def test_an_example_may_be_of_a_source_that_is_moving(sharded):
    """It is in two shards for a moment."""
    shards = sharding(0)
    engines = [engine(sharded(*shards)[shards[0]])] * 2
    request = SearchRequest(examples=[Example(shot={"source_id": "s0-", "shot_number": 1})])
    assert across(engines, [None, None]).search(request).hits
