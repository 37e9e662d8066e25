"""Measures how many messages wait for the extractors and the indexers."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from shotsift.app.storage import open_kafka
from shotsift.config.groups import KafkaSettings, ModelSettings
from shotsift.core.errors import ShotsiftError

if TYPE_CHECKING:
    from shotsift.runtime.lifecycle import Lifecycle

INDEXER_GROUP = "indexer"
_WATCH_SECONDS = 5
_PATIENCE_SECONDS = 3

# The lag of each consumer group, or None when Kafka does not answer.
Lags = dict[str, int] | None


def extractor_group(settings: ModelSettings) -> str:
    """Names a consumer group. Extractors with the same banks share one, and so share the work."""
    return ".".join(["extractor", *sorted(settings.banks)])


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
                    lags = cluster.extractor_lags()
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


@contextmanager
def watching_lag(settings: KafkaSettings, lifecycle: "Lifecycle") -> Iterator[None]:
    """Updates the lag metric for all groups, so that one whose members all died still shows."""
    from shotsift.runtime import metrics

    finished = threading.Event()

    def watch() -> None:
        with measuring_lag(settings) as measure, open_kafka(settings) as cluster:
            while not finished.is_set():
                with suppress(ShotsiftError):  # In case Kafka was wiped.
                    cluster.create_topics(settings.partitions)
                lags = measure()
                metrics.show_lags(lags or {})
                if lags is None:
                    metrics.RECONNECTS.labels("kafka").inc()
                lifecycle.cut_off = lags is None
                finished.wait(_WATCH_SECONDS)

    threading.Thread(target=watch, name="lag", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
