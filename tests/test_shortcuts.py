"""Searches that skip most shots, beside plain Python over the list of all shots."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, search

from shotsift.client.requests import search_request
from shotsift.core.limits import FUSIONS
from shotsift.indexer.service import Indexer
from shotsift.query.execute import pivots, scorer, sequences
from shotsift.query.execute.matcher import Matcher
from shotsift.query.terms.protocol import Statistics, Term, TermReader
from shotsift.query.terms.registry import FIELDS
from shotsift.v1.query_pb2 import ROUTE_FIELD, GetAirtimeRequest
from shotsift.v1.records_pb2 import Caption

BANK, LATE = bank("things", "a", "b", "c", "flat"), bank("late", "d")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
# Channel, seconds after noon, and shots. Two overlap on one channel, and two have no air time.
SOURCES = [("One", 0.3, 60), ("one", 840.7, 40), ("Two", 3500.1, 60), ("One", None, 30)]
SOURCES += [("", None, 20), ("", 100.9, 20), ("Two", 90_000.2, 30)]


@pytest.fixture(scope="module")
def index():
    """A source lies in several segments, some shots lack a bank, and some are out of order."""
    random, messages = np.random.default_rng(0), []
    for source, (channel, aired, shots) in enumerate(SOURCES):
        times = np.cumsum(random.choice([0.5, 4, 11, 40, 2000], shots + 1, p=[0.245] * 4 + [0.02]))
        times += random.random(shots + 1) / 10
        dated = {} if aired is None else {"aired_at": NOON + timedelta(seconds=aired)}
        for n, at in enumerate(random.permutation(shots) if source == 2 else range(shots), 1):
            draw = random.normal(size=4).round(1) * 3
            message = scored(
                n,
                *[(BANK, [*draw[:3], 1]), (LATE, draw[3:])][: 2 - (source == 1 and n % 2)],
                source=f"s{source}-",
                channel=channel,
                embedding=random.integers(-99, 99, (1, 3)).tolist(),
                captions=[Caption(text=random.choice(["yes", "no"]))],
                **dated,
            )
            message.shot.start_seconds, message.shot.end_seconds = times[at : at + 2].round(3)
            messages.append((source * 30 + n + random.integers(40), message))
    with scratch_index() as index, pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorer, "_LEAST_PRUNED_ROWS", 0)
        indexer = Indexer(index, segment_shots=25)
        indexer.register(registration(BANK, LATE))
        messages.sort(key=lambda pair: pair[0])
        for start in range(0, len(messages), 25):
            indexer.store([message for _, message in messages[start : start + 25]])
        yield index


FORMULAS = st.recursive(
    st.sampled_from([*"abcd", "flat", "said:yes", '"axis 1"']),
    lambda parts: st.one_of(
        parts.map("(not {})".format),
        st.builds("({} {} {})".format, parts, st.sampled_from(["and", "and", "or"]), parts),
    ),
    max_leaves=4,
)
QUERIES = st.one_of(FORMULAS, st.just("two flats behind a flat"))
FILTERS = st.sampled_from(
    [
        {},
        {"channels": "one"},
        {"since": NOON + timedelta(seconds=700), "until": NOON + timedelta(seconds=4000)},
    ]
)
LIMITS, LEVELS = st.sampled_from([1, 3, 20]), st.sampled_from([0.1, 0.5, 0.9])


def ids(hits):
    return [hit.shot_id for hit in hits]


def every_shot(index, query, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorer, "may_score", lambda *_: None)
        patch.setattr(Matcher, "may_match", lambda *_: None)
        return search(index, query, **options)


@settings(max_examples=80)
@given(QUERIES, st.sampled_from(FUSIONS), LIMITS, st.one_of(st.just(0), LEVELS), FILTERS)
def test_pruning_loses_no_hit(index, query, fusion, limit, least, where):
    every = every_shot(index, query, fusion=fusion, **where)
    found = search(index, query, fusion=fusion, limit=limit, min_confidence=least, **where)
    assert ids(found.hits) == ids([h for h in every.hits if h.confidence >= least][:limit])
    assert found.shots_covered == every.shots_covered


@settings(max_examples=30)
@given(QUERIES, st.sampled_from([1, -1]), LIMITS, FILTERS)
def test_the_newest_and_oldest_are_those_of_all_matches(index, query, sign, limit, where):
    matches = [hit for hit in every_shot(index, query, **where).hits if hit.confidence >= 0.5]
    matches.sort(
        key=lambda h: (not h.aired_at, -sign * (h.aired_at.timestamp() if h.aired_at else h.start))
    )
    found = search(index, query, order="newest" if sign > 0 else "oldest", limit=limit, **where)
    assert ids(found.hits) == ids(matches[:limit])


def on_timeline(hit):
    """Its name, and the shot's start and end."""
    name = hit.channel.casefold() if hit.channel and hit.aired_at else hit.source_id
    start = hit.aired_at.timestamp() if hit.aired_at else hit.start
    return name, start, start + hit.end - hit.start


@settings(max_examples=50)
@given(
    st.lists(FORMULAS, min_size=2, max_size=3),
    st.sampled_from(FUSIONS),
    LIMITS,
    st.sampled_from([3, 30, 600]),
    st.sampled_from(["score", "score", "newest", "oldest"]),
    FILTERS,
)
def test_the_best_chains_are_those_of_all_chains(index, steps, fusion, limit, within, order, where):
    combine = np.add if "sum" in fusion else np.multiply
    totals, scores = None, []
    for step in reversed(steps):
        hits = every_shot(index, step, fusion=fusion, **where).hits
        own = {on_timeline(h): h.score for h in hits if order == "score" or h.confidence >= 0.5}
        scores.insert(0, own)
        later, totals = totals, {}
        for (name, start, end), score in own.items():
            following = [
                total
                for (other, begins, _), total in (later or {}).items()
                if other == name and begins > start and -0.05 <= begins - end <= within + 0.05
            ]
            if later is None or following:
                totals[name, start, end] = combine(score, max(following)) if later else score

    options = {"fusion": fusion, "limit": limit, "within_seconds": within, "order": order}
    hits = search(index, " then ".join(steps), **options, **where).hits
    for hit in hits:
        parts = [own[on_timeline(h)] for own, h in zip(scores, [hit, *hit.following], strict=True)]
        assert combine.reduce(parts) == pytest.approx(totals[on_timeline(hit)])
    if order == "score":
        best = sorted(totals.values(), reverse=True)
        assert [hit.score for hit in hits] == pytest.approx(best[:limit])
    else:
        sign, starts = 1 if order == "oldest" else -1, (start for _, start, _ in totals)
        best = sorted(starts, key=lambda start: (start < NOON.timestamp(), sign * start))
        assert [on_timeline(hit)[1] for hit in hits] == best[:limit]


@pytest.mark.parametrize("fusion", ["product", "weighted-sum"])
@pytest.mark.parametrize(
    "query", ["a then b", "d then not a then c", "a and b then c or d", "b then flat then a"]
)
def test_pivots_spare_shots_and_lose_no_chain(index, query, fusion, monkeypatch):
    spared, find = [], pivots.Pivots.firsts

    def firsts(*arguments):
        if (found := find(*arguments)) is not None:
            found = [*found]
            spared.append(index.snapshot().shots - sum(len(rows) for _, rows in found))
        return found

    asked = [
        search_request(query, fusion=fusion, limit=limit, within_seconds=within, **where)
        for limit, within, where in [(1, 3, {}), (5, 30, {}), (2, 600, {"channels": "one"})]
    ]
    plain = [*map(engine(index).search, asked)]
    monkeypatch.setattr(sequences, "_PIVOTS_FROM_SHOTS", 0)
    monkeypatch.setattr(pivots, "_STRONG_FOR_A_HIT", 5)
    monkeypatch.setattr(pivots, "_PIVOT_SHARES", np.linspace(0, 1, 50))
    monkeypatch.setattr(pivots.Pivots, "firsts", firsts)
    assert [*map(engine(index).search, asked)] == plain
    assert max(spared) > 0


def seconds_by_hour(hits, since=None, until=None):
    """A second that a channel has twice counts once."""
    seconds, reached = Counter(), {}
    for hit in sorted(hits, key=lambda hit: on_timeline(hit)[1]):
        timeline, start, end = on_timeline(hit)
        start, end = max(start, since or 0, reached.get(timeline, 0)), min(end, until or end)
        reached[timeline] = max(start, end)
        for hour in range(int(start // 3600), int(end // 3600) + 1) if start < end else ():
            name = datetime.fromtimestamp(hour * 3600, UTC).isoformat(timespec="minutes")
            key = (hit.channel or "").casefold(), name if hit.aired_at else ""
            seconds[key] += min(end, hour * 3600 + 3600) - max(start, hour * 3600)
    return dict(seconds)


@settings(max_examples=30)
@given(QUERIES.filter(lambda query: "said" not in query), LEVELS, FILTERS)
def test_airtime_is_the_sum_over_all_shots(index, query, least, where):
    since, until = (where[end].timestamp() if end in where else None for end in ("since", "until"))
    hits = every_shot(index, query, **where).hits
    judged = seconds_by_hour(hits, since, until)
    matched = seconds_by_hour([hit for hit in hits if hit.confidence >= least], since, until)
    matched = dict.fromkeys(judged, 0) | matched
    request = search_request(query, min_confidence=least, **where)
    rows = engine(index).airtime(GetAirtimeRequest(search=request, time_zone="UTC")).rows
    for field, expected in (("matched_seconds", matched), ("indexed_seconds", judged)):
        found = {(row.channel.casefold(), row.start): getattr(row, field) for row in rows}
        assert found == pytest.approx(dict(expected), abs=0.002)


@settings(max_examples=30)
@given(
    st.lists(FORMULAS, min_size=1, max_size=2).map(" then ".join),
    st.sampled_from(["score", "newest"]),
    FILTERS,
    st.integers(2, 5),
)
def test_segments_that_are_shared_out_merge_to_the_same_answer(index, query, order, where, shares):
    def in_shares(collector, source, shard):
        segments = [*shard.allowed]
        return collector.merge(
            [collector.collect(source, segments[n::shares]) for n in range(shares)]
        )

    def answers():
        request = search_request(query, order=order, **where)
        airtime = GetAirtimeRequest(search=search_request(query.partition(" then ")[0], **where))
        rows = engine(index).airtime(airtime).rows
        totals = [(r.channel.casefold(), r.start, round(r.matched_seconds, 1)) for r in rows]
        return engine(index).search(request), sorted(totals)

    whole = answers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shotsift.query.shards.steps.execute", in_shares)
        assert answers() == whole


class Longer(Term):
    """A whole kind of term: longer:SECONDS."""

    is_exact = True

    def __init__(self, text):
        self.seconds = float(text)

    def confidence(self, raw):
        return raw

    def reader(self, shard):
        seconds = self.seconds

        class Reader(TermReader):
            def statistics(self):
                return Statistics(0, 1)

            def read(self, segment, rows, memo):
                return (segment.table.ends - segment.table.starts > seconds)[rows].astype(float)

        return Reader()


def test_a_new_kind_of_term_needs_only_its_class_and_a_registration(index, monkeypatch):
    monkeypatch.setitem(FIELDS, "longer", (Longer, ROUTE_FIELD))
    assert search(index, "longer:20").hits[0].terms[0].concept == 'longer:"20"'
    long = [hit for hit in search(index, "a").hits if hit.end - hit.start > 20]
    assert ids(search(index, "a and longer:20", fusion="product").hits) == ids(long)
    assert search(index, "an a with longer:20").interpretation.endswith('longer:"20"')
    assert search(index, "longer:20 then b", order="newest").hits
    rows = engine(index).airtime(GetAirtimeRequest(search=search_request("longer:20"))).rows
    seconds = sum(seconds_by_hour(long).values())
    assert sum(row.matched_seconds for row in rows) == pytest.approx(seconds, abs=0.1)


def test_a_source_that_gets_an_air_time_later_is_found_by_it():
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=1)
        indexer.register(registration(LATE))
        indexer.store([scored(1, (LATE, [1]))])
        assert not search(index, "d", since=NOON).hits
        indexer.store([scored(1, (LATE, [1]), aired_at=NOON)])
        assert ids(search(index, "d", since=NOON).hits) == ["a1"]


def test_examples_that_refine_a_query_leave_its_airtime_whole():
    with scratch_index() as index:
        indexer = Indexer(index)
        indexer.register(registration(LATE))
        indexer.store([scored(1, (LATE, [9]), embedding=[[1, 0, 0]]), scored(2, (LATE, [9]))])
        request = GetAirtimeRequest(search=search_request("d", like="a1"))
        assert [row.matched_seconds for row in engine(index).airtime(request).rows] == [2]


@pytest.mark.parametrize("source_shots", [2, 7, 20])
@pytest.mark.parametrize("until", [1, 2, 7, 8])
def test_a_time_filter_cuts_no_run_of_words(source_shots, until):
    """One caption stays for seven shots, and the live channel may start a new source anywhere."""
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=3)
        indexer.register(registration(LATE))
        for at, text in enumerate(["the interest"] * 7 + ["rates rose", "today"]):
            source, second = divmod(at, source_shots)
            facts = {"channel": "news", "address": "udp://feed", "duration_seconds": source_shots}
            aired = NOON + timedelta(seconds=at - second)
            said = [Caption(text=text, start_seconds=second, end_seconds=second + 1)]
            indexer.store(
                [
                    scored(
                        second + 1,
                        (LATE, [0]),
                        source=f"s{source}-",
                        aired_at=aired,
                        captions=said,
                        **facts,
                    )
                ]
            )
        found = search(index, 'said:"interest rates"', until=NOON + timedelta(seconds=until))
        assert len(found.hits) == until
