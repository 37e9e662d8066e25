"""Runs one service over Kafka and Redis. Each function blocks until its service ends."""

import logging
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from shotsift.app.intake import LiveSources, run_intake
from shotsift.app.stages import (
    SetAside,
    extractor_stage,
    indexer_stage,
    make_scorer,
    text_kinds,
    text_stage,
    text_threads,
)
from shotsift.app.status import INDEXER_GROUP, measuring_lag
from shotsift.app.storage import live_channels, open_kafka, open_shards
from shotsift.bus.interface import Producer
from shotsift.bus.kafka_cluster import FRAMES, SCORES, TEXT_TOPICS, KafkaCluster
from shotsift.bus.kafka_consumer import KafkaConsumer
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.bus.paced import PacedProducer
from shotsift.bus.sharded import ForwardingConsumer, ShardedProducer
from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import KafkaSettings, ModelSettings, StoreSettings
from shotsift.config.settings import Settings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import TEXT_EXTRACTORS, Kind, bank_key
from shotsift.extractor.scoring import registration_for
from shotsift.extractor.service import Extractor
from shotsift.extractor.text_models import TextModel
from shotsift.extractor.text_service import TextExtractor
from shotsift.indexer.offsets import CatalogOffsets
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.ingest.all_shards import snapshot_of_all, snapshot_on
from shotsift.ingest.batch import Batch
from shotsift.ingest.files import Ingest
from shotsift.ingest.text import TextPasses
from shotsift.maintenance.shared_upkeep import ShardUpkeep
from shotsift.runtime import metrics
from shotsift.runtime.dead_letters import DeadLetters
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import Stage, consume
from shotsift.runtime.threads import run_together

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 5
# A live excerpt waits for every file's excerpt that is ahead of it.
_EXCERPTS_BESIDE_LIVE = 8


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
        open_shards(_needing_redis(settings)) as shards,
        _watching_lag(settings, lifecycle),
        ExitStack() as stack,
    ):

        def paced(topic: str, backlog: Callable[[], int], **options: int) -> SharedProducer:
            producer = stack.enter_context(closing(KafkaProducer(cluster, topic, lifecycle.retry)))
            return SharedProducer(
                PacedProducer(
                    producer,
                    partial(lifecycle.retry, backlog),
                    settings.max_backlog,
                    lifecycle.stopping,
                    # With live channels, the channel manager reports that the service is alive.
                    on_offer=(lambda: None) if live else lifecycle.working,
                    **options,
                )
            )

        def text_output(group: str) -> SharedProducer:
            topic = TEXT_TOPICS[group]
            backlog = partial(cluster.lag, topic, group)
            return paced(topic, backlog, beside_live=_EXCERPTS_BESIDE_LIVE)

        index, cores = shards.home, CoreBudget(settings.threads)
        snapshot = partial(lifecycle.retry, partial(snapshot_of_all, shards))
        outputs = {kind: text_output(TEXT_EXTRACTORS[kind]) for kind in text_kinds(settings)}
        added = lifecycle.retry(index.snapshot).added_banks
        banks = registration_for(settings.banks, added).banks
        ingest = Ingest(
            settings,
            paced(FRAMES, partial(_backlog, cluster)),
            snapshot,
            {bank_key(bank) for bank in banks},
            cores,
            _log.warning,
            fail,
            index.files,
            lifecycle,
            TextPasses(settings, outputs, snapshot, cores, _log.warning),
        )
        if settings.keep_frames or settings.record_hours or (live and live.takes_requests):
            # Unless the store is the shared one, nothing kept can be played, and no request ends.
            lifecycle.retry(index.snapshot)
            lifecycle.retry(index.check_store)
        stopping = lifecycle.stopping

        def take_files() -> None:
            ingest.files(batch, stopping, on_start=lambda job: _log.info("reading %s", job.path))
            ingest.text.wait(stopping)
            on_files_done()

        shard_on = partial(snapshot_on, shards)
        run_intake(settings, take_files, live, ingest, stopping, stopping.set, shard_on)


def run_extractor(settings: Settings, lifecycle: Lifecycle) -> None:
    """Each kind of extractor has a thread and a consumer group of its own."""
    cores, on = CoreBudget(settings.threads), [] if settings.banks else text_kinds(settings)
    wanted = settings.extract or ("pictures", *(TEXT_EXTRACTORS[kind] for kind in on))
    # Without Redis it cannot see the index, and scores only built-in banks.
    scorer = make_scorer(settings, cores, follow=bool(settings.redis))
    if has_pictures := "pictures" in wanted:
        # Before joining the group, so that no partition waits for a download.
        lifecycle.retry(scorer.load)

    def run_pictures(scores: Producer, set_aside: SetAside) -> None:
        stage = extractor_stage(settings, Extractor(scorer, scores), cores.threads, set_aside)
        _consume(settings, cluster, FRAMES, extractor_group(settings), stage, lifecycle)

    def run_text(kind: Kind, scores: Producer, set_aside: SetAside) -> None:
        # A model that cannot be fetched does not make the pictures' service unready.
        own = lifecycle.aside() if has_pictures else lifecycle
        name, threads = TEXT_EXTRACTORS[kind], text_threads(cores, len(wanted))
        model = TextModel(kind, settings, cores, threads, own, is_beside_pictures=has_pictures)
        with closing(model):
            extractor = TextExtractor(kind, model, scores, _log.warning, can_wait=True)
            stage = text_stage(settings, kind, extractor, set_aside)
            _consume(settings, cluster, TEXT_TOPICS[name], name, stage, own)

    def run(topic: str, work: Callable[[Producer, SetAside], None]) -> None:
        with (
            closing(ShardedProducer(cluster, lifecycle.retry, count)) as scores,
            closing(DeadLetters(cluster, lifecycle)) as dead_letters,
        ):
            work(scores, partial(dead_letters.set_aside, topic))

    services = {"pictures": partial(run, FRAMES, run_pictures)}
    for kind, name in TEXT_EXTRACTORS.items():
        services[name] = partial(run, TEXT_TOPICS[name], partial(run_text, kind))
    with (
        _kafka(settings, lifecycle) as cluster,
        _watching_lag(settings, lifecycle),
        # Without Redis it counts one shard, and the indexers pass its scores on.
        open_shards(settings) if settings.redis else nullcontext() as shards,
    ):
        count = shards.count if shards else lambda: 1
        run_together({name: services[name] for name in wanted}, lifecycle.stopping.set)


def run_indexer(settings: Settings, lifecycle: Lifecycle) -> None:
    """Partition K of the scores topic is shard K's, so the consumer group shares out the shards."""
    with (
        open_shards(_needing_redis(settings)) as shards,
        _kafka(settings, lifecycle) as cluster,
        closing(DeadLetters(cluster, lifecycle)) as dead_letters,
        closing(KafkaProducer(cluster, SCORES, lifecycle.retry)) as strays,
        _watching_lag(settings, lifecycle, shards.count),
    ):
        indexer, offsets = ShardedIndexer(shards, settings.segment_shots), CatalogOffsets(shards)
        upkeep = ShardUpkeep(settings, shards, partial(live_channels, settings))
        held: Set[int] = set()

        def keep_house() -> None:
            nonlocal held
            indexer.release(held - offsets.held())
            upkeep(held := offsets.held())

        stage = indexer_stage(settings, indexer.store, partial(dead_letters.set_aside, SCORES))
        consumer = KafkaConsumer(
            cluster,
            SCORES,
            INDEXER_GROUP,
            session_seconds=settings.lease_seconds,
            offset_store=offsets,
            needs_all=True,
            on_expired=metrics.EXPIRED.inc,
            on_assigned=offsets.assign,
        )
        with closing(consumer):
            own = ForwardingConsumer(consumer, strays, indexer.route)
            consume(own, replace(stage, between_batches=keep_house), lifecycle)


def _consume(
    settings: Settings,
    cluster: KafkaCluster,
    topic: str,
    group: str,
    stage: Stage[Any],
    lifecycle: Lifecycle,
) -> None:
    consumer = KafkaConsumer(
        cluster,
        topic,
        group,
        session_seconds=settings.lease_seconds,
        needs_all=not settings.banks or topic != FRAMES,
        on_expired=metrics.EXPIRED.inc,
    )
    with closing(consumer):
        consume(consumer, stage, lifecycle)


@contextmanager
def _kafka(settings: KafkaSettings, lifecycle: Lifecycle) -> Iterator[KafkaCluster]:
    with open_kafka(settings) as cluster:
        lifecycle.retry(partial(cluster.create_topics, settings.partitions))
        yield cluster


@contextmanager
def _watching_lag(
    settings: KafkaSettings, lifecycle: Lifecycle, shards: Callable[[], int] = lambda: 1
) -> Iterator[None]:
    """Updates the lag metric for all groups, so that one whose members all died still shows."""
    finished = threading.Event()

    def watch() -> None:
        with measuring_lag(settings) as measure, open_kafka(settings) as cluster:
            while not finished.is_set():
                with suppress(ShotsiftError):  # In case Kafka was wiped, or the index spread.
                    cluster.create_topics(settings.partitions)
                    cluster.grow(SCORES, shards())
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
