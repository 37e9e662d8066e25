"""Where sealed segments, checkpoints and footage lie: the interface, and a folder."""

import errno
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from shotsift.core.errors import DiskFullError, ShotsiftError
from shotsift.storage.checksums import (
    DamagedFileError,
    Piece,
    RunningChecksum,
    arrays_name,
    checked,
    checked_pieces,
)
from shotsift.storage.layout import PARTIAL, RESERVE_FILE, SOURCE_ID, is_ours

_LOW_BYTES = 2 * 2**30
_PIECE_BYTES = 2**20


class MissingFileError(DamagedFileError):
    """A file is gone: it is lost, or its segment was rewritten after the snapshot was taken."""

    def __init__(self, name: str, cause: str = "it is missing") -> None:
        super().__init__(name, cause)  # Unpickling passes both.


class FileStore(Protocol):
    """Holds files that never change, under the names of `layout`, and leaves any other alone."""

    def put(self, name: str, content: bytes | Iterable[Piece]) -> None:
        """Writes a file, which appears whole or not at all and is durable when this returns."""

    def add(self, pieces: Iterable[Piece]) -> str:
        """Writes a new file of arrays as `put` does, and returns its name, with its checksum."""

    def local_path(self, name: str) -> Path:
        """Returns the path of a local copy, downloading it if need be. Raises MissingFileError."""

    def read(self, name: str) -> bytes:
        """Reads a file without caching it. Raises MissingFileError or DamagedFileError."""

    def pieces(self, name: str) -> Iterator[Piece]:
        """Reads a file of arrays as `read` does, in pieces. Damage shows after the last."""

    def listing(self, folder: str) -> dict[str, float]:
        """Returns the name of each file at any depth, with the time at which it was written."""

    def folders(self, folder: str) -> set[str]:
        """Returns the ids of the sources that have a folder directly inside this one."""

    def delete(self, names: Iterable[str]) -> None:
        """Deletes files that nothing refers to. It never fails, as a leftover only takes room."""

    def prune_cache(self, in_use: Set[str]) -> None:
        """Drops the local copies of the files that are not in use."""

    def cache_turn(self) -> int:
        """Returns a number that changes when local copies should be mapped afresh."""

    def has_room_for(self, names: Iterable[str]) -> bool:
        """Says whether a copy of these files, and a reserve as large, would leave room to spare."""

    def reserve(self, size_bytes: int, names: Iterable[str]) -> None:
        """Holds back room for so many bytes and a copy of these files. Raises DiskFullError."""

    def release(self) -> None:
        """Gives up the room that is held back."""

    def is_low(self) -> bool:
        """Says whether so little room is left that removed shots must go at once."""


class FolderStore:
    """A FileStore in a folder. `claim` runs before the first write, and may refuse the folder."""

    def __init__(self, root: Path, claim: Callable[[], None] = lambda: None) -> None:
        self._root = root
        self._claim = claim

    def put(self, name: str, content: bytes | Iterable[Piece]) -> None:
        with self.spooled(name, [content] if isinstance(content, bytes) else content) as spool:
            self._publish(spool, name)

    def add(self, pieces: Iterable[Piece]) -> str:
        running = RunningChecksum(pieces)
        with self.spooled(arrays_name(running.value()), running) as spool:
            self._publish(spool, name := arrays_name(running.value()))
        return name

    @contextmanager
    def spooled(self, name: str, pieces: Iterable[Piece]) -> Iterator[Path]:
        """Writes the pieces to a partial file of that name, which is deleted afterwards."""
        spool = self._root / f"{name}.{os.urandom(4).hex()}{PARTIAL}"
        self._claim()
        self._claim = lambda: None
        try:
            spool.parent.mkdir(parents=True, exist_ok=True)
            with spool.open("wb") as file:
                file.writelines(pieces)
            yield spool
        except OSError as error:
            raise write_error(spool.parent, error) from error
        finally:
            with suppress(OSError):
                spool.unlink()

    def _publish(self, spool: Path, name: str) -> None:
        _sync(spool)
        spool.replace(self._root / name)
        _sync(spool.parent)

    def local_path(self, name: str) -> Path:
        if not (self._root / name).exists():
            raise MissingFileError(name)
        return self._root / name

    def read(self, name: str) -> bytes:
        try:
            return checked(name, (self._root / name).read_bytes())
        except OSError as error:
            raise read_error(name, self._root / name, error) from error

    def pieces(self, name: str) -> Iterator[Piece]:
        return pieces_at(name, self._root / name)

    def listing(self, folder: str) -> dict[str, float]:
        times = {}
        for parent, _, names in os.walk(self._root / folder):
            inside = Path(parent).relative_to(self._root).as_posix()
            for name in filter(is_ours, (f"{inside}/{name}" for name in names)):
                with suppress(FileNotFoundError):
                    times[name] = (self._root / name).stat().st_mtime
        return times

    def names(self, folder: str) -> set[str]:
        """Gives what is directly in the folder. It is far quicker than `listing`."""
        _, _, names = next(os.walk(self._root / folder), ("", [], []))
        return {f"{folder}/{name}" for name in names}

    def folders(self, folder: str) -> set[str]:
        names = (path.name for path in (self._root / folder).glob("*/"))
        return set(filter(SOURCE_ID.fullmatch, names))

    def delete(self, names: Iterable[str]) -> None:
        for name in filter(is_ours, names):
            try:
                (self._root / name).unlink(missing_ok=True)
            except OSError as error:
                logging.getLogger(__name__).warning("a file cannot be deleted: %s", error)
            with suppress(OSError):
                # As in a bucket, an inner folder goes with its last file.
                for folder in Path(name).parents[:-2]:
                    (self._root / folder).rmdir()

    def prune_cache(self, in_use: Set[str]) -> None:
        """A folder has no copies."""

    def cache_turn(self) -> int:
        return 0

    def has_room_for(self, names: Iterable[str]) -> bool:
        return shutil.disk_usage(self._root).free >= _LOW_BYTES + 2 * self._size_of(names)

    def reserve(self, size_bytes: int, names: Iterable[str]) -> None:
        size_bytes += self._size_of(names)
        try:
            with (self._root / RESERVE_FILE).open("ab", buffering=0) as file:
                while file.tell() < size_bytes:
                    file.write(_filler())
        except OSError as error:
            # Any other cause may not hold for the files that matter.
            if isinstance(explained := write_error(self._root, error), DiskFullError):
                raise explained from error

    def release(self) -> None:
        with suppress(OSError):
            (self._root / RESERVE_FILE).unlink()

    def is_low(self) -> bool:
        # Rewriting a segment takes as much as the reserve holds.
        return shutil.disk_usage(self._root).free < max(_LOW_BYTES, self._size_of([RESERVE_FILE]))

    def _size_of(self, names: Iterable[str]) -> int:
        size = 0
        for name in names:
            with suppress(OSError):
                size += (self._root / name).stat().st_size
        return size


def pieces_at(name: str, path: Path) -> Iterator[Piece]:
    """Reads and checks the copy of a file of arrays that is at this path."""
    try:
        with path.open("rb") as file:
            yield from checked_pieces(name, iter(partial(file.read, _PIECE_BYTES), b""))
    except OSError as error:
        raise read_error(name, path, error) from error


def write_error(folder: Path, error: OSError) -> ShotsiftError:
    kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ShotsiftError
    return kind(f"cannot write to {folder}: {error.strerror}")


def read_error(name: str, path: Path, error: OSError) -> ShotsiftError:
    if error.errno == errno.ENOENT:
        return MissingFileError(name)
    if error.errno == errno.EIO:
        return DamagedFileError(name, "the disk cannot read it")
    return ShotsiftError(f"cannot read {path}: {error.strerror}")


@cache
def _filler() -> bytes:
    """Returns random bytes, since zeros take no room on a disk that compresses."""
    return os.urandom(2**20)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
