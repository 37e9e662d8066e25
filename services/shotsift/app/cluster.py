"""Runs one service over Kafka and Redis. Each function blocks until its service ends."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from shotsift.app.live import LiveSources, run_live
from shotsift.app.stages import extractor_stage, indexer_stage, make_scorer
from shotsift.app.status import INDEXER_GROUP, measuring_lag
from shotsift.app.storage import live_channels, open_index, open_kafka
from shotsift.bus.interface import OffsetStore
from shotsift.bus.kafka_cluster import FRAMES, SCORES, KafkaCluster
from shotsift.bus.kafka_consumer import KafkaConsumer
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.bus.paced import PacedProducer
from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import KafkaSettings, ModelSettings, StoreSettings
from shotsift.config.settings import Settings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import bank_key
from shotsift.extractor.scoring import registration_for
from shotsift.extractor.service import Extractor
from shotsift.indexer.offsets import CatalogOffsets
from shotsift.indexer.service import Indexer
from shotsift.ingest.files import Batch, Ingest
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.runtime import metrics
from shotsift.runtime.dead_letters import DeadLetters
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import Stage, consume
from shotsift.runtime.threads import run_together

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 5


def run_segmenter(
    settings: Settings,
    batch: Batch,
    live: LiveSources | None,
    lifecycle: Lifecycle,
    fail: Callable[[str], None],
    on_files_done: Callable[[], None],
) -> None:
    with (
        _kafka(settings, lifecycle) as cluster,
        open_index(_needing_redis(settings)) as index,
        closing(KafkaProducer(cluster, FRAMES, lifecycle.retry)) as frames,
        _watching_lag(settings, lifecycle),
    ):
        paced = PacedProducer(
            frames,
            partial(lifecycle.retry, partial(_backlog, cluster)),
            settings.max_backlog,
            lifecycle.stopping,
            # With live channels, the channel manager reports that the service is alive.
            on_offer=(lambda: None) if live else lifecycle.working,
        )
        added = lifecycle.retry(index.snapshot).added_banks
        banks = registration_for(settings.banks, added).banks
        ingest = Ingest(
            settings,
            SharedProducer(paced),
            partial(lifecycle.retry, index.snapshot),
            {bank_key(bank) for bank in banks},
            CoreBudget(settings.threads),
            _log.warning,
            fail,
            index.files,
            lifecycle,
        )
        if settings.keep_frames or settings.record_hours:
            # Check that the store is the shared one, or nobody could play what is kept.
            ingest.snapshot()
            lifecycle.retry(index.check_store)
        stopping = lifecycle.stopping

        def take_files() -> None:
            ingest.files(batch, stopping, on_start=lambda job: _log.info("reading %s", job.path))
            on_files_done()

        intake: dict[str, Callable[[], None]] = {"files": take_files}
        if live:
            intake["live"] = partial(run_live, settings, live, ingest, stopping)
        run_together(intake, stopping.set)


def run_extractor(settings: Settings, lifecycle: Lifecycle) -> None:
    cores = CoreBudget(settings.threads)
    # Without Redis it cannot see the index, and scores only built-in banks.
    scorer = make_scorer(settings, cores, follow=bool(settings.redis))
    # Before joining the group, so that no partition waits for a download.
    lifecycle.retry(scorer.load)
    with (
        _kafka(settings, lifecycle) as cluster,
        closing(KafkaProducer(cluster, SCORES, lifecycle.retry)) as scores,
        closing(DeadLetters(cluster, lifecycle)) as dead_letters,
    ):
        extractor = Extractor(scorer, scores)
        set_aside = partial(dead_letters.set_aside, FRAMES)
        stage = extractor_stage(settings, extractor, cores.threads, set_aside)
        _consume(settings, cluster, FRAMES, extractor_group(settings), stage, lifecycle)


def run_indexer(settings: Settings, lifecycle: Lifecycle) -> None:
    with (
        open_index(_needing_redis(settings)) as index,
        _kafka(settings, lifecycle) as cluster,
        closing(DeadLetters(cluster, lifecycle)) as dead_letters,
    ):
        store = Indexer(index, segment_shots=settings.segment_shots).store
        stage = indexer_stage(settings, store, partial(dead_letters.set_aside, SCORES))
        housekeeping = Housekeeping(settings, index, partial(live_channels, settings))
        stage = replace(stage, between_batches=housekeeping)
        _consume(settings, cluster, SCORES, INDEXER_GROUP, stage, lifecycle, CatalogOffsets(index))


def _consume(
    settings: Settings,
    cluster: KafkaCluster,
    topic: str,
    group: str,
    stage: Stage[Any],
    lifecycle: Lifecycle,
    offset_store: OffsetStore | None = None,
) -> None:
    consumer = KafkaConsumer(
        cluster,
        topic,
        group,
        session_seconds=settings.lease_seconds,
        offset_store=offset_store,
        needs_all=bool(offset_store) or not settings.banks,
        on_expired=metrics.EXPIRED.inc,
    )
    with closing(consumer), _watching_lag(settings, lifecycle):
        consume(consumer, stage, lifecycle)


@contextmanager
def _kafka(settings: KafkaSettings, lifecycle: Lifecycle) -> Iterator[KafkaCluster]:
    with open_kafka(settings) as cluster:
        lifecycle.retry(partial(cluster.create_topics, settings.partitions))
        yield cluster


@contextmanager
def _watching_lag(settings: KafkaSettings, lifecycle: Lifecycle) -> Iterator[None]:
    """Updates the lag metric for all groups, so that one whose members all died still shows."""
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
                lifecycle.set_cut_off(lags is None)
                finished.wait(_WATCH_SECONDS)

    threading.Thread(target=watch, name="lag", daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _needing_redis(settings: StoreSettings) -> StoreSettings:
    if not settings.redis:
        raise BadInputError("this command needs Redis: set SHOTSIFT_REDIS to its URL")
    return settings


def _backlog(cluster: KafkaCluster) -> int:
    """Returns the lag of the indexers or of the fastest extractor group, whichever is greater."""
    return max(min(cluster.extractor_lags().values()), cluster.lag(SCORES, INDEXER_GROUP))


def extractor_group(settings: ModelSettings) -> str:
    """Names a consumer group. Extractors with the same banks share one, and so share the work."""
    return ".".join(["extractor", *sorted(settings.banks)])
