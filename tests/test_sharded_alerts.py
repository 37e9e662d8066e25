"""Standing queries on a spread index, whose shards move between replicas."""

import json
import random
import threading

import pytest
from twins import Spread, airing, random_airings

from shotsift.alerts.log import AlertLog
from shotsift.alerts.webhook import Webhook
from shotsift.app import spreading
from shotsift.app.storage import open_catalog
from shotsift.core.sharding import shard_of
from shotsift.indexer import crossing
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.query.shards import survey
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import ShotScores

CAT = [(1, 0, 0)]


def save(spread, name, query, **fields):
    spread.api.SaveQuery(pb.SavedQuery(name=name, search=pb.SearchRequest(query=query), **fields))


def told(api):
    """Gives the stories, with shots in place of the ids, which come from the clock."""
    stories = api.ListStories(pb.ListStoriesRequest(limit=200)).stories
    sent = next(api.Watch(pb.WatchRequest(after=0))).alerts
    return [(a.name, a.hit.shot_id) for a in sent], [
        (s.name, s.size, s.is_false, [(a.hit.shot_id, a.held) for a in s.alerts]) for s in stories
    ]


@pytest.mark.parametrize(("seed", "count"), [(1, 2), (2, 5)])
def test_any_sharding_raises_the_single_indexs_alerts(settings, in_redis, seed, count):
    chance = random.Random(seed)
    with Spread(settings, 1) as single, Spread(in_redis, count) as spread:
        replicas, twins = [spread.api, spread.replica()], (single, spread)
        for number, shots in enumerate(random_airings(chance, 14)):
            for twin in twins:
                if number == 3:
                    save(twin, "cats", "cat")
                    save(twin, "long", 'dog and said:"word"', min_seconds=2, quiet_seconds=200)
                twin.store(shots)
            single.check()
            spread.check(chance.choice(replicas))
            if number == 8:
                at = chance.randrange(len(told(single.api)[0]))
                sent = (next(t.api.Watch(pb.WatchRequest(after=0))).alerts[at] for t in twins)
                marks = [pb.MarkAlertRequest(alert_id=alert.alert_id) for alert in sent]
                assert single.api.MarkAlert(marks[0]) == replicas[1].MarkAlert(marks[1])
        assert told(replicas[0]) == told(replicas[1]) == told(single.api)
        stories = spread.api.ListStories(pb.ListStoriesRequest(limit=200)).stories
        shards = ({shard_of(a.hit.channel, "", count) for a in s.alerts} for s in stories)
        assert any(len(some) > 1 for some in shards) and any(s.is_false for s in stories)


def test_a_round_sees_what_another_shards_round_has_just_stored(in_redis, monkeypatch):
    with Spread(in_redis, 3) as spread:
        save(spread, "cats", "cat")
        first, second = sorted(["One", "Two"], key=lambda name: shard_of(name, "", 3))
        for channel in first, second:
            spread.store(airing(channel, channel, 0, CAT))
        log, other = spread.api.alerts, spread.replica()
        append = log.append

        def late(*arguments):
            spread.check(other, [shard_of(first, "", 3)])
            append(*arguments)

        monkeypatch.setattr(log, "append", late)
        spread.api.alerter(StandingQueries(other.engine.planner), shard_of(second, "", 3)).step()
        assert told(other)[1] == [("cats", 2, False, [(f"{second}1", 0), (f"{first}1", 0)])]


def test_no_shot_alerts_twice_or_never_when_the_index_is_spread(in_redis):
    def air(name, shots=CAT):
        for channel in "One", "Two", "News":
            index.store(airing(f"{channel}-{name}", channel, 0, shots))

    with Spread(in_redis, 1) as index:
        save(index, "pets", "cat")
        air("passed", [(0, 1, 0)])
        air("checked")
        index.check()
        save(index, "pets", "cat or dog", replace=True)
        air("unchecked")
        spreading.spread(in_redis, 3)
        index.count = 3
        air("later")
        index.check(api := index.replica())
        assert sorted(shot for _, shot in told(api)[0]) == [
            f"{channel}-{name}1"
            for channel in ("News", "One", "Two")
            for name in ("checked", "later", "unchecked")
        ]


@pytest.mark.parametrize("is_recent", [True, False])
def test_a_shot_that_moves_before_its_check_alerts_once(in_redis, monkeypatch, is_recent):
    """Its new shard has been checked past the time at which the shot was stored."""
    if not is_recent:
        monkeypatch.setattr(crossing, "_MAY_BE_UNCHECKED_SECONDS", 0)
    with Spread(in_redis, 3) as spread:
        save(spread, "cats", "cat")
        checked, unchecked = (airing(name, "Two", 0, CAT) for name in ("checked", "unchecked"))
        spread.store(checked)
        spread.check()
        spread.store(unchecked)
        spread.store(airing("later", "News", 0, CAT))
        spread.check(shards=[shard_of("News", "", 3)])
        for (shot,) in checked, unchecked:
            shot.source.channel, shot.source.seen_micros = "News", 9
            ShardedIndexer(spread.shards, 5).store([ShotScores(source=shot.source)])
        spread.check()
        sent = ["checked1", "later1", "unchecked1"][: 2 + is_recent]
        assert [a.hit.shot_id for a in spread.api.alerts.latest()] == sent


def test_a_shard_reads_a_name_anew_once_another_shard_has_text(in_redis, monkeypatch):
    monkeypatch.setattr(survey, "_FRESH_SECONDS", 0)
    with Spread(in_redis, 3) as spread:
        spread.store(airing("silent", "News", 0, CAT))
        save(spread, "her", '"Jane Zorblat"')
        queries = StandingQueries(spread.api.engine.planner)
        alerter = spread.api.alerter(queries, shard_of("News", "", 3))

        def reading():
            alerter.step()
            return queries._planned["her"].plan.response.interpretation

        assert "said:" not in reading()
        spread.store(airing("spoken", "Two", 0, [(0, 1, 0)]))
        spread.routing.down = {shard_of("Two", "", 3)}
        assert "said:" not in reading()
        spread.routing.down = set()
        assert "said:" in reading()


def test_replicas_post_every_shards_alerts_once(in_redis, monkeypatch):
    posted, stopping = [], threading.Event()
    monkeypatch.setattr(Webhook, "_post", lambda _, body: posted.append(json.loads(body)))
    with Spread(in_redis, 3) as spread:
        replicas = spread.api, spread.replica()
        hooks = [Webhook("http://127.0.0.1/unused", api.alerts) for api in replicas]
        save(spread, "cats", "cat")
        # Each posts an alert that the other has raised, and then hands the lease over.
        for at, channel in enumerate(["News", "Two"]):
            assert hooks[at].claim() is not None and hooks[1 - at].claim() is None
            spread.store(airing(channel, channel, 0, CAT))
            spread.check(replicas[1 - at], [shard_of(channel, "", 3)])
            hooks[at].step(stopping)
            hooks[at].claim(0)
        assert [alert["hit"]["shot_id"] for alert in posted] == ["News1", "Two1"]


def test_a_concept_that_is_trained_on_one_shards_shots_alerts_in_another(in_redis):
    with Spread(in_redis, 3) as spread:
        spread.store(airing("a", "News", 0, [(0, 0, look) for look in (0, 0, 0, 1, 1, 2)]))
        shots = (pb.ShotRef(source_id="a", shot_number=number) for number in range(1, 7))
        marks = [pb.Example(shot=shot, wrong=shot.shot_number > 3) for shot in shots]
        spread.api.TrainConcept(pb.TrainConceptRequest(name="our set", examples=marks))
        save(spread, "set", "our set")
        spread.store(airing("b", "Two", 0, [(0, 0, 1), (0, 0, 0)]))
        spread.check()
        assert told(spread.api)[0] == [("set", "b2")]


def test_shards_share_one_ring_of_alerts(in_redis):
    log = AlertLog(open_catalog(in_redis, "alerts", create=True), kept=4)
    for number in range(7):
        shard, alert = number % 3, pb.Alert(name=str(number))
        log.append(log.progress(shard), log.progress(shard), [alert], lambda _: None, shard)
    log.mark(log.latest()[1].alert_id, is_false=True)
    again = AlertLog(open_catalog(in_redis, "alerts"), kept=4)
    assert [(a.name, a.marked_false) for a in again.latest()] == [
        (name, name == "4") for name in "3456"
    ]
