"""Rebuilds a lost catalog, and restores a backup."""

from collections.abc import Sequence
from contextlib import suppress

from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.index import checkpoints
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.indexer.scrubbing import check_files
from shotsift.indexer.service import Indexer
from shotsift.maintenance.backups import (
    Backup,
    Generation,
    copy_files,
    remember_backup,
    significant_entries,
)
from shotsift.storage.catalog import Changes
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore
from shotsift.storage.layout import CHECKPOINTS_FOLDER


def recover_catalog(index: Index, segment_shots: int) -> None:
    """Fills a lost catalog from the newest checkpoint and the journal."""
    try:
        checkpoints.recover(index.catalog, index.files)
    except DamagedFileError as error:
        raise ShotsiftError(
            f"the catalog is lost, and so is its checkpoint, as {error.cause}; restore a backup"
        ) from error
    if not index.snapshot().meta:
        raise BadInputError("there is no checkpoint to rebuild from; check --data or --bucket")
    Indexer(index, segment_shots=segment_shots).replay_journal()


def restore_shards(shards: Shards, backup: Backup, parts: Sequence[Generation]) -> None:
    """Fills the shards that are empty. So it ends a restore that was killed, or mends one shard."""
    if len(parts) == 1:
        _restore_generation(shards.home, backup, parts[0])
        return
    held = [shards[shard].catalog.changes_since("").changes for shard in range(len(parts))]
    in_use = {shard for shard, entries in enumerate(held) if _is_in_use(entries)}
    fits = all(
        held[shard].get(key) == parts[shard].entries[key]
        for shard in in_use
        for key in ("meta/id", "meta/shards")
    )
    if not fits or len(in_use) == len(parts):
        raise BadInputError("an index is already there; restore into an empty one")
    for shard, part in enumerate(parts):
        if shard not in in_use:
            _restore_generation(shards[shard], backup.shard(shard), part)


def _restore_generation(index: Index, backup: Backup, generation: Generation) -> None:
    """Copies a generation's files and catalog into an index, which must be empty."""
    entries = generation.entries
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
    remember_backup(index, backup.folder)


def _clear_place(files: FileStore, entries: Changes) -> None:
    """Raises BadInputError if the place has a checkpoint that a restore would lose shots from."""
    with suppress(DamagedFileError):
        held = checkpoints.load(files)
        if not _is_in_use(held):
            files.delete(files.listing(CHECKPOINTS_FOLDER))
        elif checkpoints.number_of(held) > checkpoints.number_of(entries) and (
            significant_entries(held) != significant_entries(entries)
        ):
            raise BadInputError(
                "the segments that are there are newer than the backup; run shotsift rebuild, "
                "or restore into an empty place"
            )


def find_generation(backup: Backup, number: int | None) -> list[Generation]:
    """Gives its part for each shard."""
    for parts in backup.whole_generations():
        if number in (None, parts[0].number):
            return parts
    if number is None:
        raise BadInputError(f"{backup.folder} holds no backup")
    raise BadInputError(f"{backup.folder} has no generation {number}; see shotsift backup --list")


def _is_in_use(entries: Changes) -> bool:
    """Tells whether a catalog has content. An idle indexer leaves one with only its offsets."""
    kinds = "meta/model", "meta/guide", "bank/", "source/", "settled/", "query/"
    return any(key.startswith(kinds) for key in entries)
