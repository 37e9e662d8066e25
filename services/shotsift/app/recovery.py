"""Rebuilds a lost catalog, and restores a backup."""

from contextlib import suppress
from pathlib import Path

from shotsift.app.backups import Backup, Generation, copy_files, essence, remember_backup
from shotsift.app.stages import indexer_stage
from shotsift.app.storage import open_index, open_kafka
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.index import checkpoints
from shotsift.index.store import Index
from shotsift.indexer.offsets import CatalogOffsets
from shotsift.indexer.scrubbing import check_files
from shotsift.indexer.service import Indexer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import process_batch
from shotsift.storage.catalog import Changes
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore
from shotsift.storage.layout import CHECKPOINTS_FOLDER


def rebuild(settings: Settings) -> int:
    """From the newest checkpoint, the journal and the scores topic. Returns the count of shots."""
    with open_index(settings, create=True) as index:
        try:
            checkpoints.recover(index.catalog, index.files)
        except DamagedFileError as error:
            raise ShotsiftError(
                f"the catalog is lost, and so is its checkpoint, as {error.cause}; restore a backup"
            ) from error
        if not index.snapshot().meta:
            raise BadInputError("there is no checkpoint to rebuild from; check --data or --bucket")
        Indexer(index, segment_shots=settings.segment_shots).replay_journal()
        if settings.kafka and settings.redis:
            _replay(settings, index)
        return index.snapshot().shots


def _replay(settings: Settings, index: Index) -> None:
    """Leaves the offsets as they are: the indexers read on from them, and set aside any rejects."""
    from shotsift.bus.kafka_cluster import SCORES, unread
    from shotsift.bus.kafka_consumer import read_spans

    store = Indexer(index, segment_shots=settings.segment_shots).store
    stage, places = indexer_stage(settings, store, lambda _: None), CatalogOffsets(index).read()[1]
    with open_kafka(settings) as cluster:
        spans = {
            p: unread(held, places.get(p.partition)) for p, held in cluster.spans(SCORES).items()
        }
        for values in read_spans(cluster, spans, stage.batch_size):
            process_batch(values, stage, Lifecycle(patient=False))


def restore(settings: Settings, folder: Path, number: int | None = None) -> int:
    """Restores that generation or the newest, into an empty catalog. Returns the count of shots."""
    backup = Backup(folder)
    generation = _generation(backup, number)
    entries = generation.entries
    with open_index(settings, create=True) as index:
        with index.catalog.transaction() as transaction:
            if _is_in_use(present := index.catalog.changes_since("").changes):
                raise BadInputError("an index is already there; restore into an empty one")
            _clear_place(index.files, entries)
            lacking = copy_files(generation.snapshot, backup.files, index.files, check=True)
            index.files.delete(map(checkpoints.name_of, checkpoints.numbers(index.files)))
            checkpoints.save(index.files, entries)
            transaction.changes = dict.fromkeys(present) | entries
        # The backup may have a sound copy of a file that was set aside when it was made.
        check_files(index, {*lacking, *index.snapshot().damaged})
        remember_backup(index, folder)
    return rebuild(settings)


def _clear_place(files: FileStore, entries: Changes) -> None:
    """Raises BadInputError if the place has a checkpoint that a restore would lose shots from."""
    with suppress(DamagedFileError):
        held = checkpoints.load(files)
        if not _is_in_use(held):
            files.delete(files.listing(CHECKPOINTS_FOLDER))
        elif checkpoints.number_of(held) > checkpoints.number_of(entries) and (
            essence(held) != essence(entries)
        ):
            raise BadInputError(
                "the segments that are there are newer than the backup; run shotsift rebuild, "
                "or restore into an empty place"
            )


def _generation(backup: Backup, number: int | None) -> Generation:
    for generation in backup.generations():
        if number in (None, generation.number):
            return generation
    if number is None:
        raise BadInputError(f"{backup.folder} holds no backup")
    raise BadInputError(f"{backup.folder} has no generation {number}; see shotsift backup --list")


def _is_in_use(entries: Changes) -> bool:
    """An indexer that has had nothing to do leaves a catalog too, with only its offsets."""
    return any(key.startswith(("meta/model", "bank/", "source/", "query/")) for key in entries)
