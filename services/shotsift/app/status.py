"""Gathers the status of an index, its channels and its queues."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from shotsift.api.status import describe
from shotsift.app.storage import open_kafka, open_lease_store
from shotsift.config.groups import KafkaSettings, StoreSettings
from shotsift.core.deadline import acquired, call_within
from shotsift.core.errors import BusyError, ShotsiftError
from shotsift.index.store import Index
from shotsift.v1.query_pb2 import GetStatusResponse

INDEXER_GROUP = "indexer"
_PATIENCE_SECONDS = 3
_PROMPT_SECONDS = 4
# The lag of each consumer group, or None when Kafka does not answer.
Lags = dict[str, int] | None


def read_status(
    settings: StoreSettings, index: Index, measure: Callable[[], Lags], *, brief: bool = False
) -> GetStatusResponse:
    # The lag first, so that no lag means that the index below is complete.
    lags = measure()
    with open_lease_store(settings) as lease_store:
        states = lease_store.states()
    return index.read(lambda snapshot: describe(snapshot, lags, states, brief=brief))


def promptly(measure: Callable[[], Lags]) -> Callable[[], Lags]:
    """Gives up on a Kafka that stands still, so that the page does not take the server for dead."""
    turn = threading.Lock()

    def in_turn() -> Lags:
        with acquired(turn, "Kafka is slow", _PROMPT_SECONDS):
            return measure()

    def measure_or_give_up() -> Lags:
        with suppress(BusyError):
            return call_within(_PROMPT_SECONDS, in_turn, BusyError("Kafka is slow"), "lag")
        return None

    return measure_or_give_up


@contextmanager
def measuring_lag(settings: KafkaSettings) -> Iterator[Callable[[], Lags]]:
    if not settings.kafka:
        yield dict
        return
    from shotsift.bus.kafka_cluster import SCORES

    with open_kafka(settings) as cluster:
        has_warned = False

        def measure() -> Lags:
            nonlocal has_warned
            # A broker that has just started refuses for a moment, while it loads the groups.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while True:
                try:
                    # Upstream first, so that a shot that moves on meanwhile is not missed by both.
                    lags = cluster.extractor_lags() | cluster.text_lags()
                    lags |= {INDEXER_GROUP: cluster.lag(SCORES, INDEXER_GROUP)}
                    has_warned = False
                    return lags
                except ShotsiftError as error:
                    if time.monotonic() > deadline:
                        if not has_warned:
                            logging.getLogger(__name__).warning("the lag is unknown: %s", error)
                        has_warned = True
                        return None
                    time.sleep(0.2)

        yield measure
