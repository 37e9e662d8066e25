"""Query replicas over a spread index, searched without pause while they die and freeze."""

import itertools
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from deployment import eventually
from scores import bank, registration, scored
from sharded import channel_in

from shotsift.app.spreading import spread
from shotsift.app.storage import open_shards
from shotsift.client import Client, RetryError
from shotsift.client.requests import search_request
from shotsift.indexer.service import Indexer
from shotsift.v1 import query_pb2 as pb

SHARDS = 6
DOGS = bank("animals", "dog")
CHANNELS = [channel_in(shard, SHARDS) for shard in range(SHARDS)]
# A search that waited for a frozen replica until it woke would run past this, since none is woken
# before the others answer in whole.
_PATIENCE_SECONDS = 30
_PAUSE_SECONDS = 0.2


class ReplicaRig:
    """It stores shots itself, so that it knows what every answer and the alerts must hold."""

    FAULTS = (("kill",), ("freeze",), ("terminate",), ("freeze_kafka",))

    def __init__(self, deployment, chance, kafka):
        self._deployment, self._chance, self._kafka = deployment, chance, kafka
        deployment.environment["SHOTSIFT_HTTP_PORT"] = "0"
        self.events = Counter()
        self.slowest_stop_seconds = 0.0
        self._stack = ExitStack()
        self._ended = threading.Event()
        self._threads, self._work = ThreadPoolExecutor(1000), []
        # The replicas that must answer, and the shard and number of every shot stored.
        self._healthy, self._stored = [], []
        # When each search began, the replica that it asked, and the shards that it lacked.
        self._answers = []

    def begin(self):
        """The replicas are running when the index is spread."""
        shards = self._stack.enter_context(open_shards(self._deployment.settings))
        Indexer(shards.home).register(registration(DOGS))
        self._indexers = [Indexer(shards.home)] * SHARDS
        for shard in range(SHARDS):
            self._store(shard, 1)
        replicas = self._start(3)
        spread(self._deployment.settings, SHARDS)
        self._indexers = [Indexer(index, segment_shots=16) for index in shards]
        self._expect_balance(*replicas)
        with self._client() as client:
            client.save_query("dogs", "dog")
        self._work.append(self._threads.submit(self._broadcast))

    def close(self):
        self._ended.set()
        self._deployment.close()
        self._threads.shutdown()
        self._stack.close()

    @staticmethod
    def victim_of(fault):
        """Each fault comes alone, so that it is known which shards may be lacking."""

    def inflict(self, faults):
        for (name,) in faults:
            time.sleep(self._chance.uniform(0.05, 0.5))
            getattr(self, name)()

    def kill(self):
        victim, held = self._take()
        began = time.monotonic()
        victim.stop(signal.SIGKILL)
        self._expect_to_lack(held, began)
        self._expect_balance(*self._start(1))

    def freeze(self):
        victim, held = self._take()
        began = time.monotonic()
        victim.process.send_signal(signal.SIGSTOP)
        self._expect_to_lack(held, began)
        # It wakes believing that it still has its shards, and raises their alerts.
        victim.process.send_signal(signal.SIGCONT)
        self._expect_balance(victim)

    def terminate(self):
        victim, _ = self._take()
        began = time.monotonic()
        assert victim.stop() == 0
        self.slowest_stop_seconds = max(self.slowest_stop_seconds, time.monotonic() - began)
        self._expect_balance(*self._start(1))
        assert not self._lacked_since(began)

    def freeze_kafka(self):
        began = time.monotonic()
        self._kafka.send_signal(signal.SIGSTOP)
        try:
            time.sleep(self._deployment.settings.lease_seconds + 1)
            self._expect_whole()
            assert all(replica.get("/readyz")[0] == 200 for replica in self._healthy)
        finally:
            self._kafka.send_signal(signal.SIGCONT)
        self._expect_balance()
        assert not self._lacked_since(began)

    def finish(self):
        self._ended.set()
        for work in self._work:
            work.result()
        wanted = sorted(_id(*shot) for shot in self._stored if _is_a_dog(shot[1]))
        with self._client() as client:
            eventually(lambda: len(_alerted(client)) >= len(wanted), 60)
            assert sorted(_alerted(client)) == wanted
        partial = sum(bool(lacked) for *_, lacked in self._answers)
        return (
            f"{len(self._answers)} searches, of which {partial} named the shards that they lacked "
            f"and the rest were whole; {len(wanted)} alerts, none lost or doubled"
        )

    def _client(self, replica=None):
        address = (replica or self._healthy[0]).address("grpc")
        return Client(address, timeout_seconds=_PATIENCE_SECONDS)

    def _store(self, shard, number):
        score = [3 if _is_a_dog(number) else -3]
        shot = scored(number, (DOGS, score), source=f"s{shard}-", channel=CHANNELS[shard])
        self._indexers[shard].store([shot])
        self._stored.append((shard, number))

    def _broadcast(self):
        for number, shard in ((n, s) for n in itertools.count(2) for s in range(SHARDS)):
            self._store(shard, number)
            if self._ended.wait(_PAUSE_SECONDS):
                return

    def _search(self, replica):
        """Checks each answer against the shots that were stored before it was asked for."""
        request = search_request("dog", limit=10_000)
        with self._client(replica) as client:
            while replica in self._healthy and not self._ended.wait(_PAUSE_SECONDS):
                began, stored = time.monotonic(), self._stored[:]
                try:
                    answer = client.api.Search(request)
                except RetryError:
                    if replica in self._healthy and not self._ended.is_set():
                        raise
                    return
                lacked, found = set(answer.missing_shards), [hit.shot_id for hit in answer.hits]
                assert len(found) == len(set(found))
                assert {_id(*shot) for shot in stored if shot[0] not in lacked} <= set(found)
                assert bool(lacked) == any("shard" in note for note in answer.notes)
                self._answers.append((began, replica, lacked))

    def _start(self, count):
        started = [self._deployment.start("query") for _ in range(count)]
        return [replica.wait_until_ready() for replica in started]

    def _take(self):
        """Gives a replica that is no longer searched, and how many shards it has."""
        victim = self._healthy.pop(self._chance.randrange(len(self._healthy)))
        return victim, victim.metric("shards_held")

    def _expect_balance(self, *joining):
        every = [*self._healthy, *joining]
        self._until(lambda: all(r.metric("shards_held") == SHARDS / len(every) for r in every))
        self._healthy += joining
        self._work += [self._threads.submit(self._search, replica) for replica in joining]
        self._expect_whole()

    def _expect_to_lack(self, count, began):
        """Answers lack the victim's shards and no others, until those have moved."""
        self._until(lambda: self._lacked_since(began))
        self._expect_balance()
        assert len(self._lacked_since(began)) == count
        assert sum(replica.metric("partial_answers_total") for replica in self._healthy)
        self._until(lambda: not any(r.metric("shards_missing") for r in self._healthy))

    def _expect_whole(self):
        now = time.monotonic()

        def whole():
            return {asked for began, asked, lacked in self._answers if began > now and not lacked}

        self._until(lambda: whole() >= set(self._healthy))

    def _lacked_since(self, moment):
        return {shard for began, _, lacked in self._answers if began > moment for shard in lacked}

    def _until(self, probe):
        def checked():
            for work in self._work:
                if work.done() and (error := work.exception()):
                    raise AssertionError("a search or a write failed") from error
            return probe()

        eventually(checked, 60)


def _id(shard, number):
    return f"s{shard}-{number}"


def _is_a_dog(number):
    """The first shots are stored before the standing query is."""
    return number % 2 == 0


def _alerted(client):
    shots, after = [], 0
    while alerts := next(client.api.Watch(pb.WatchRequest(after=after))).alerts:
        shots += [alert.hit.shot_id for alert in alerts]
        after = alerts[-1].alert_id
    return shots
