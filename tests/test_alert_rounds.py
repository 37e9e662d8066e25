"""The size of a round of alerts, when many queries match many shots."""

from contextlib import closing

import pytest
from scores import bank, engine, registration, scored

from shotsift.alerts import alerter as matching
from shotsift.alerts.matches import Span
from shotsift.alerts.stories import Stories
from shotsift.app.querying import make_service
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.indexer.service import Indexer
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb

CATS = bank("cats", "cat")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_write_with_many_matches_is_alerted_once_in_small_rounds(settings, monkeypatch, restarts):
    monkeypatch.setattr(matching, "_ALERTS_A_ROUND", 20)
    monkeypatch.setattr(matching, "_MOST_WAITING", 2)
    with (
        open_index(settings, create=True) as index,
        closing(make_service(settings, index, engine(index), dict)) as query_service,
    ):
        indexer, log = Indexer(index), query_service.alerts
        indexer.register(registration(CATS))
        indexer.store([scored(1, (CATS, [0]))])
        for name in "pqrst":
            query_service.SaveQuery(
                pb.SavedQuery(name=name, search=search_request("cat", min_confidence=0))
            )
        indexer.store([scored(n, (CATS, [1])) for n in range(2, 32)])
        matcher, counts = None, [0]
        for _ in range(30):
            if restarts or not matcher:
                matcher = matching.Alerter(
                    index, log, StandingQueries(query_service.engine.planner)
                )
            matcher.step()
            counts.append(len(log.latest()))
            assert counts[-1] - counts[-2] <= 20
        alerted = [(alert.hit.shot_number, alert.name) for alert in log.latest()]
        assert alerted == [(number, name) for number in range(2, 32) for name in "pqrst"]
        assert not log.progress().waiting


def test_stories_forget_the_alerts_that_the_log_has_dropped():
    first, other, again = (pb.Alert(alert_id=n, name=q, story_id=n) for n, q in enumerate("pqp", 1))
    stories, span = Stories(), Span.of(first.hit)
    stories.add(first, span)
    assert stories.story_of(again, span, None, lambda _: False) == first.alert_id
    stories.forget_before(other.alert_id)
    assert stories.story_of(again, span, None, lambda _: False) == again.alert_id
