"""Runs a rebuild or a restore, and then replays the scores that Kafka still has."""

from pathlib import Path

from shotsift.app.stages import indexer_stage
from shotsift.app.storage import open_kafka, open_shards
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.index import checkpoints
from shotsift.index.shards import Shards
from shotsift.indexer.offsets import positions_in, shard_of_partition
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.maintenance.backups import Backup
from shotsift.maintenance.recovery import find_generation, recover_catalog, restore_shards
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import process_batch


def rebuild(settings: Settings) -> int:
    """Rebuilds each catalog from its checkpoint, journal and Kafka. Returns the count of shots."""
    with open_shards(settings, create=True) as shards:
        recover_catalog(shards.home, settings.segment_shots)
        mark = shards.home.snapshot().meta.get("spreading", "")
        for index in [*shards][1:]:
            recover_catalog(index, settings.segment_shots)
        if mark:
            # The spread needs its new shards back. The indexers replay Kafka once it has ended.
            for shard in range(shards.count(), int(mark.removeprefix("undo "))):
                checkpoints.recover(shards[shard].catalog, shards[shard].files)
        elif settings.kafka and settings.redis:
            _replay(settings, shards)
        return sum(index.read(lambda now: now.shots) for index in shards)


def _replay(settings: Settings, shards: Shards) -> None:
    """Stores the scores that Kafka still has. It commits no offsets: the indexers do that."""
    from shotsift.bus.kafka_cluster import SCORES, unread
    from shotsift.bus.kafka_consumer import read_spans

    store = ShardedIndexer(shards, settings.segment_shots).store
    stage = indexer_stage(settings, store, lambda _: None)
    places = [*map(positions_in, shards.snapshots())]
    with open_kafka(settings) as cluster:
        spans = {
            p: unread(held, places[shard_of_partition(p.partition, len(places))].get(p.partition))
            for p, held in cluster.spans(SCORES).items()
        }
        for values in read_spans(cluster, spans, stage.batch_size):
            process_batch(values, stage, Lifecycle(retrying=False))


def restore(settings: Settings, folder: Path, number: int | None = None) -> int:
    """Restores that generation or the newest, into empty shards. Returns the count of shots."""
    backup = Backup(folder)
    if len(parts := find_generation(backup, number)) > 1 and not settings.redis:
        raise BadInputError(
            f"the backup has {len(parts)} shards, which need Redis: set SHOTSIFT_REDIS"
        )
    with open_shards(settings, create=True) as shards:
        restore_shards(shards, backup, parts)
    return rebuild(settings)
