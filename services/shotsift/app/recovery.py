"""Runs a rebuild or a restore, and then replays the scores that Kafka still has."""

from pathlib import Path

from shotsift.app.stages import indexer_stage
from shotsift.app.storage import open_index, open_kafka
from shotsift.config.settings import Settings
from shotsift.index.store import Index
from shotsift.indexer.offsets import CatalogOffsets
from shotsift.indexer.service import Indexer
from shotsift.maintenance.backups import Backup
from shotsift.maintenance.recovery import find_generation, recover_catalog, restore_generation
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import process_batch


def rebuild(settings: Settings) -> int:
    """Rebuilds the catalog from its checkpoint, journal and Kafka. Returns the count of shots."""
    with open_index(settings, create=True) as index:
        recover_catalog(index, settings.segment_shots)
        if settings.kafka and settings.redis:
            _replay(settings, index)
        return index.snapshot().shots


def _replay(settings: Settings, index: Index) -> None:
    """Stores the scores that Kafka still has. It commits no offsets: the indexers do that."""
    from shotsift.bus.kafka_cluster import SCORES, unread
    from shotsift.bus.kafka_consumer import read_spans

    store = Indexer(index, segment_shots=settings.segment_shots).store
    stage, places = indexer_stage(settings, store, lambda _: None), CatalogOffsets(index).read()[1]
    with open_kafka(settings) as cluster:
        spans = {
            p: unread(held, places.get(p.partition)) for p, held in cluster.spans(SCORES).items()
        }
        for values in read_spans(cluster, spans, stage.batch_size):
            process_batch(values, stage, Lifecycle(retrying=False))


def restore(settings: Settings, folder: Path, number: int | None = None) -> int:
    """Restores that generation or the newest, into an empty catalog. Returns the count of shots."""
    backup = Backup(folder)
    generation = find_generation(backup, number)
    with open_index(settings, create=True) as index:
        restore_generation(index, backup, generation)
    return rebuild(settings)
