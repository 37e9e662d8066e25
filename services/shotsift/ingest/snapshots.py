"""Gives a segmenter a shard's snapshot that it can go on reading while indexers merge files."""

from contextlib import suppress
from dataclasses import replace

from shotsift.core.errors import BadInputError, RetryError, ShotsiftError
from shotsift.index.sealed import SealedSegments
from shotsift.index.settled import Records
from shotsift.index.snapshot import Snapshot
from shotsift.index.sources import Sources
from shotsift.index.store import Index
from shotsift.storage.checksums import DamagedFileError


def lasting_snapshot(index: Index, *, needs_sources: bool = True) -> Snapshot:
    """A segmenter that cannot see the index's files gets only what the catalog itself has.

    That is refused if it `needs_sources` and some have settled. It would take a known file for a
    new airing, which replaces the one that has the file's channel and air time.
    """
    snapshot = index.snapshot()
    with suppress(DamagedFileError):
        return _mapped(snapshot)
    try:
        index.check_store()
    except RetryError:
        raise
    except ShotsiftError:
        with suppress(DamagedFileError):  # Manifests that list their sources need no locator.
            return _mapped(replace(snapshot, sealed=SealedSegments(snapshot.sealed.segments)))
        if needs_sources and (snapshot.sources.settled.files or snapshot.expired.settled.files):
            raise BadInputError(
                "this segmenter cannot see which files the index has; give it the indexers' "
                "--data folder or --bucket"
            ) from None
        return replace(
            without_shots(snapshot),
            sources=Sources(snapshot.sources.lookups),
            removed=Records(snapshot.removed.kind, snapshot.removed.recent),
            expired=Records(snapshot.expired.kind, snapshot.expired.recent),
        )
    return index.read(_mapped)


def without_shots(snapshot: Snapshot) -> Snapshot:
    return replace(snapshot, sealed=SealedSegments(), tail_batches={})


def _mapped(snapshot: Snapshot) -> Snapshot:
    """Opens the files that lookups need, as a mapping outlasts its file."""
    for records in snapshot.sources, snapshot.removed, snapshot.expired:
        for file in records.settled.files.values():
            file.arrays.in_blocks("micros")
    sealed = snapshot.sealed
    for locator in sealed.locators.sound.values():
        locator.check()  # No `Index.read` would deal with damage that is met later.
    for name in *sealed.lookup.uncovered, *sealed.marked:
        sealed.segments[name].table.rows_of("", 0)
    return snapshot
