"""Checks every stored file of an index."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from shotsift.config.groups import StoreSettings
from shotsift.core.errors import BadInputError
from shotsift.footage.record.chunks import read_chunk
from shotsift.footage.record.frames import read_frames
from shotsift.index import checkpoints
from shotsift.index.store import Index
from shotsift.indexer.scrubbing import check_files
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import (
    CHECKPOINTS_FOLDER,
    FRAMES_FOLDER,
    JOURNAL_FOLDER,
    PARTIAL,
    RECORDINGS_FOLDER,
)
from shotsift.storage.sqlite_catalog import DamagedCatalogError, SqliteCatalog

# Yields the names one by one, and may show the progress.
NameTracker = Callable[[list[str]], Iterable[str]]

_READERS: dict[str, Callable[[FileStore, str], object]] = {
    CHECKPOINTS_FOLDER: lambda files, name: checkpoints.read(files, int(name.partition("/")[2])),
    JOURNAL_FOLDER: lambda files, name: files.read(name),
    FRAMES_FOLDER: read_frames,
    RECORDINGS_FOLDER: read_chunk,
}


def damaged_databases(settings: StoreSettings) -> Iterator[tuple[Path, str]]:
    """Yields each damaged SQLite file, with what is wrong with it."""
    for name in () if settings.redis else ("catalog", "roster", "alerts"):
        if (path := settings.data.absolute() / f"{name}.sqlite").exists():
            try:
                with closing(SqliteCatalog(path)) as catalog:
                    catalog.check()
            except DamagedCatalogError as error:
                yield path, error.cause


def damaged_files(index: Index, track: NameTracker = iter) -> tuple[int, dict[str, str]]:
    """Returns how many files the index has, and what is wrong with each damaged one."""
    snapshot, files = index.snapshot(), index.files
    index.check_store()
    others = [*map(checkpoints.name_of, checkpoints.numbers(files))]
    for folder in JOURNAL_FOLDER, FRAMES_FOLDER, RECORDINGS_FOLDER:
        others += sorted(name for name in files.listing(folder) if not name.endswith(PARTIAL))
    causes: dict[str, str] = {}

    def sealed_ones() -> Iterator[str]:
        """Yields the segments' files and checks the rest itself, so one bar shows all the work."""
        for name in track([*others, *sorted(snapshot.files)]):
            if name in snapshot.files:
                yield name
            elif cause := _cause(files, name):
                causes[name] = cause

    causes.update(check_files(index, sealed_ones()))
    if not checkpoints.numbers(files):
        causes[checkpoints.name_of(int(snapshot.meta["checkpoint"]))] = "it is missing"
    return len(others) + len(snapshot.files), causes


def _cause(files: FileStore, name: str) -> str:
    try:
        _READERS[name.partition("/")[0]](files, name)
    except MissingFileError:
        # Any other is one that a service has deleted since it was listed.
        is_needed = name == checkpoints.name_of(checkpoints.newest_number(files))
        return "its base is missing" if is_needed else ""
    except DamagedFileError as error:
        return error.cause
    except BadInputError:
        return "it is not as it was written"
    return ""
