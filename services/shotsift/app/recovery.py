"""Rebuilds a lost catalog, and makes and restores backups."""

from pathlib import Path

from shotsift.app.settings import Settings
from shotsift.app.stages import indexer_stage
from shotsift.app.storage import open_index, open_kafka
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.index import checkpoints
from shotsift.index.file_store import CHECKPOINTS_FOLDER, FolderStore, MissingFileError
from shotsift.index.store import Index
from shotsift.indexer.ledger import CatalogLedger
from shotsift.indexer.service import Indexer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import process_batch


def rebuild(settings: Settings) -> int:
    """From the newest checkpoint and the scores topic. Returns how many shots the index has."""
    with open_index(settings, create=True) as index:
        checkpoints.recover(index.catalog, index.files)
        if not index.snapshot().meta:
            raise BadInputError("there is no checkpoint to rebuild from; check --data or --bucket")
        if settings.kafka and settings.redis:
            _replay(settings, index)
        return index.snapshot().shots


def _replay(settings: Settings, index: Index) -> None:
    """Leaves the offsets as they are: the indexers read on from them, and set aside any rejects."""
    from shotsift.bus.kafka_cluster import SCORES, unread
    from shotsift.bus.kafka_consumer import read_spans

    store = Indexer(index, segment_shots=settings.segment_shots).store
    stage, places = indexer_stage(settings, store, lambda _: None), CatalogLedger(index).read()[1]
    with open_kafka(settings) as cluster:
        spans = {
            p: unread(held, places.get(p.partition)) for p, held in cluster.spans(SCORES).items()
        }
        for values in read_spans(cluster, spans, stage.batch_size):
            process_batch(values, stage, Lifecycle(patient=False))


def back_up(settings: Settings, folder: Path) -> None:
    """Safe while services run. A later backup to the same folder copies only what is new."""
    with open_index(settings) as index:
        if folder.resolve().is_relative_to(settings.data.resolve()):
            raise BadInputError(f"{folder} is inside the data folder; a backup belongs elsewhere")
        while True:
            before = index.snapshot()
            if not before.meta:
                raise BadInputError("the index is empty, so there is nothing to back up")
            try:
                entries = index.catalog.changes_since("").changes
                return checkpoints.copy(entries, index.files, _backup_store(folder))
            except (MissingFileError, FileNotFoundError) as error:
                if index.snapshot().sealed is before.sealed:
                    raise ShotsiftError(str(error)) from error


def restore(settings: Settings, folder: Path) -> int:
    """Into an empty catalog only. Returns how many shots the index has."""
    backup = _backup_store(folder)
    entries = checkpoints.load(backup)
    if not entries:
        raise BadInputError(f"{folder} holds no backup")
    with open_index(settings, create=True) as index, index.catalog.transaction() as transaction:
        # An indexer that has had nothing to do leaves a catalog with no model in it.
        present, held = index.catalog.changes_since("").changes, checkpoints.load(index.files)
        if "meta/model" in present:
            raise BadInputError("an index is already there; restore into an empty one")
        if "meta/model" not in held:
            index.files.delete(index.files.listing(CHECKPOINTS_FOLDER))
        elif checkpoints.number_of(held) > checkpoints.number_of(entries):
            raise BadInputError(
                "the segments that are there are newer than the backup; run shotsift rebuild, "
                "or restore into an empty place"
            )
        checkpoints.copy(entries, backup, index.files)
        transaction.changes = dict.fromkeys(present) | entries
    return rebuild(settings)


def _backup_store(folder: Path) -> FolderStore:
    # In a folder of its own, so that an index or anything else in `folder` is left alone.
    return FolderStore(folder / "shotsift-backup")
