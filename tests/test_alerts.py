import json
import signal
import subprocess
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from clips import clip
from deployment import WEIGHTLESS, eventually
from feeds import serve_once
from scores import bank, engine, registration, scored

from shotsift.alerts import webhook
from shotsift.alerts.alerter import Alerter
from shotsift.alerts.log import AlertLog
from shotsift.alerts.webhook import Webhook
from shotsift.app.querying import make_service
from shotsift.app.storage import open_catalog, open_index
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError, NotFoundError, RetryError
from shotsift.indexer.service import Indexer
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Caption

CATS, DOGS = bank("cats", "cat"), bank("dogs", "dog")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


class Room:
    def __init__(self, settings, index):
        self.settings = settings
        self.query_service = make_service(settings, index, engine(index), dict)
        self.indexer = Indexer(index, segment_shots=3)
        self.indexer.register(registration(CATS, DOGS))

    def save(self, name, query, **options):
        self.query_service.SaveQuery(
            pb.SavedQuery(name=name, search=search_request(query, **options))
        )

    def air(self, number, cat, dog=0, look=None, **source):
        pairs = [(CATS, [cat])] + [(DOGS, [dog])] * (dog is not None)
        self.indexer.store([scored(number, *pairs, embedding=[look or [1, 0, 0]], **source)])

    def check(self, log=None):
        """With a new matcher, as after a restart."""
        log, done = log or self.query_service.alerts, None
        matcher = Alerter(
            self.query_service.index, log, StandingQueries(self.query_service.engine.planner)
        )
        while done != (done := self.query_service.alerts.progress()):
            matcher.step()

    def alerts(self, **request):
        self.check()
        response = next(self.query_service.Watch(pb.WatchRequest(**{"after": 0} | request)))
        return list(response.alerts)


@pytest.fixture
def room(settings):
    with open_index(settings, create=True) as index:
        room = Room(settings, index)
        with closing(room.query_service):
            yield room


def found(alerts):
    return [(alert.name, alert.hit.shot_id) for alert in alerts]


def test_only_new_matching_shots_alert_and_each_only_once(room):
    room.air(1, 5)
    room.save("Cats", "cat and not dog")
    room.save("two", "cat", channels="Two")
    for number, cat, dog in [(2, 3, -3), (3, 3, 3), (4, -3, -3), (5, 1, -1)]:
        room.air(number, cat, dog)
    room.air(1, 3, 3, source="b", channel="two")
    alerts = room.alerts()
    assert found(alerts) == [("Cats", "a2"), ("Cats", "a5"), ("two", "b1")]
    assert room.alerts() == alerts
    assert room.alerts(after=alerts[0].alert_id) == room.alerts(after=None, latest=2) == alerts[1:]
    assert room.alerts(names=["TWO"]) == alerts[2:]
    room.query_service.DeleteQuery(pb.DeleteQueryRequest(name="cats"))
    room.air(6, 3, -3)
    assert room.alerts() == alerts


def test_a_query_saved_on_an_empty_index_alerts_on_the_first_shot(room):
    room.save("cats", "cat")
    room.air(1, 2)
    assert found(room.alerts()) == [("cats", "a1")]


def test_a_shot_alerts_once_its_late_scores_come_and_holds_no_other_up(room):
    room.air(1, 0)
    room.save("both", "cat and dog")
    room.air(2, 3, None)
    room.air(3, 3, 3)
    assert found(room.alerts()) == [("both", "a3")]
    room.air(2, 3, 3)
    assert found(room.alerts()) == [("both", "a3"), ("both", "a2")]


def test_a_replica_that_is_behind_drops_no_waiting_shot(room):
    room.air(1, 0)
    room.save("both", "cat and dog")
    old = room.query_service.alerts.progress(), room.query_service.index.snapshot()
    room.air(2, 3, None)
    room.check()
    room.query_service.alerter(StandingQueries(room.query_service.engine.planner))._step(*old)
    room.air(2, 3, 3)
    assert found(room.alerts()) == [("both", "a2")]


@pytest.mark.parametrize("order", [(2, 3), (3, 2)])
def test_words_that_end_in_the_next_shot_alert_the_one_that_shows_the_cat(room, order):
    room.air(1, 0)
    room.save("rates", 'cat and said:"interest rates"')
    for number in order:
        text, cat = {2: ("the interest", 3), 3: ("rates up", -3)}[number]
        caption = Caption(start_seconds=number - 1, end_seconds=number, text=text)
        room.air(number, cat, captions=[caption])
        room.check()
    assert found(room.alerts()) == [("rates", "a2")]


def test_a_query_whose_model_is_out_of_reach_holds_no_other_up(room):
    def unreachable(model, phrase):
        raise RetryError("cannot download the model")

    room.air(1, 0)
    room.save("phrase", '"axis 1"'), room.save("cats", "cat")
    room.query_service.engine = engine(room.query_service.index, unreachable)
    room.air(2, 3)
    assert found(room.alerts()) == [("cats", "a2")]


def test_a_story_is_what_follows_closely_or_is_shown_again(room):
    room.save("cats", "cat")
    for source, minutes, look in [("a", 0, [1, 0, 0]), ("b", 1, [0, 1, 0]), ("c", 9, [0, 0, 1])]:
        aired = NOON + timedelta(minutes=minutes)
        room.air(1, 3, look=look, source=source, channel="One", aired_at=aired)
    room.check()
    room.air(1, 3, look=[0, 1, 0], source="d", channel="Two", aired_at=NOON)
    a, b, c, d = room.alerts()
    assert [alert.story_id for alert in (a, b, c, d)] == [a.alert_id] * 2 + [c.alert_id, a.alert_id]


def test_replicas_share_one_log_whose_oldest_alerts_go(room):
    room.save("cats", "cat")
    logs = [AlertLog(open_catalog(room.settings, "alerts", create=True), kept=4) for _ in "12"]
    for number in range(1, 8):
        room.air(number, 3)
        replicas = [threading.Thread(target=room.check, args=(log,)) for log in logs]
        [thread.start() for thread in replicas], [thread.join() for thread in replicas]
    for log in logs:
        alerts, missed = log.after(1, 100, 0)
        assert ([alert.hit.shot_number for alert in alerts], missed) == ([4, 5, 6, 7], True)
        assert not log.after(alerts[0].alert_id, 100, 0)[1]


def test_what_cannot_stand_is_refused(room):
    for query, options in [("cat then dog", {}), ("cat and", {}), ("cat", {"like": "a1"})]:
        with pytest.raises(BadInputError):
            room.save("name", query, **options)
    with pytest.raises(NotFoundError):
        room.query_service.DeleteQuery(pb.DeleteQueryRequest(name="name"))


@pytest.fixture
def receiver():
    """A webhook's address that fails the first time."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(bodies) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-path", bodies
        server.shutdown()


@pytest.mark.parametrize(
    ("scheme", "opening"), [("http", b"HTTP/1.1 200 OK\r\nX: "), ("https", b"\x16\x03\x03\x3f\xff")]
)
def test_a_receiver_that_drips_is_cut_off_at_the_deadline(room, monkeypatch, scheme, opening):
    monkeypatch.setattr(webhook, "_TIMEOUT_SECONDS", 0.5)
    hung_up = threading.Event()

    def drip(peer):
        try:
            peer.sendall(opening)
            for _ in range(200):
                peer.sendall(b"a"), time.sleep(0.05)
        except OSError:
            hung_up.set()

    hook = Webhook(f"{scheme}://127.0.0.1:{serve_once(drip)}/", room.query_service.alerts)
    hook.claim()
    room.save("cats", "cat"), room.air(1, 5), room.check()
    with pytest.raises(RetryError, match="Timeout"):
        hook.step(threading.Event())
    assert hung_up.wait(5)


def test_a_lease_from_a_clock_far_ahead_holds_up_no_delivery(room, monkeypatch):
    log, next_year = room.query_service.alerts, time.time() + 365 * 86400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: next_year)
        log.claim_delivery("hook", "ahead", 12)
    assert log.claim_delivery("hook", "right", 12) == 0
    assert log.claim_delivery("hook", "another", 12) is None


def test_no_alert_is_lost_across_a_restart(deployment, receiver, tmp_path):
    url, posted = receiver
    deployment.start("extractor"), deployment.start("indexer")
    query = deployment.start("query", SHOTSIFT_WEBHOOK=url).wait_until_ready()
    address, streamed = query.address("grpc"), []
    command = [*WEIGHTLESS, "watch", "dog", "--min-confidence=0", "--json", "--server", address]
    with (
        Client(address) as client,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher,
    ):
        try:
            assert b"saved as 'dog'" in watcher.stderr.readline()
            deployment.run("segmenter", clip(tmp_path / "a.mp4", "red green blue"))
            streamed += [json.loads(watcher.stdout.readline()) for _ in range(3)]
            eventually(lambda: len(posted) == 4)
            query.stop(signal.SIGKILL)
            deployment.run("segmenter", clip(tmp_path / "b.mp4", "green red", seed=1))
            deployment.wait_for_shots(5)
            port = address.rpartition(":")[2]
            deployment.start("query", SHOTSIFT_WEBHOOK=url, SHOTSIFT_GRPC_PORT=port)
            streamed += [json.loads(watcher.stdout.readline()) for _ in range(2)]
        finally:
            watcher.terminate()
        assert watcher.stdout.read() == b""
        every = {hit.shot_id for hit in eventually(lambda: client.search("dog").hits)}
        assert {alert["hit"]["shot_id"] for alert in streamed} == every
        assert next(client.watch(after=streamed[2]["alert_id"])).alert_id == streamed[3]["alert_id"]
    eventually(lambda: posted[-1] == streamed[-1])
    assert list({alert["alert_id"]: alert for alert in posted}.values()) == streamed
    assert "secret-path" not in str(query.entries())
