"""Where sealed segments, checkpoints and footage lie: the interface, and a folder."""

import os
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from shotsift.core.errors import RetryError, ShotsiftError

SEGMENTS_FOLDER, CHECKPOINTS_FOLDER = "segments", "checkpoints"


class MissingFileError(RetryError):
    """A segment was rewritten after the snapshot was taken, or its file is lost."""

    def __init__(self, place: object) -> None:
        super().__init__(
            f"{place}: a file of the index is missing; every indexer and query service needs the "
            "same --data folder or --bucket"
        )


class FileStore(Protocol):
    """Holds files that never change. A name is FOLDER/FILE, and folders may nest."""

    def put(self, name: str, content: bytes) -> None:
        """The file appears whole or not at all, and is durable when this returns."""

    def local_path(self, name: str) -> Path:
        """May block on a download. Raises MissingFileError."""

    def read(self, name: str) -> bytes:
        """Keeps no local copy. Raises MissingFileError."""

    def listing(self, folder: str) -> dict[str, float]:
        """Each name at any depth, with the time at which the file was written."""

    def folders(self, folder: str) -> set[str]:
        """The last part of the name of each folder that is directly inside."""

    def delete(self, names: Iterable[str]) -> None:
        """Never fails: nothing refers to these files, so one that stays only takes room."""

    def prune_cache(self, in_use: Set[str]) -> None:
        """Drops local copies of any other files."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
            _sync(path.parent)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise ShotsiftError(f"cannot write to {path.parent}: {error.strerror}") from error

    def local_path(self, name: str) -> Path:
        if not (self._root / name).exists():
            raise MissingFileError(self._root / name)
        return self._root / name

    def read(self, name: str) -> bytes:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            raise MissingFileError(self._root / name) from None
        except OSError as error:
            raise ShotsiftError(f"cannot read {self._root / name}: {error.strerror}") from error

    def listing(self, folder: str) -> dict[str, float]:
        times = {}
        for parent, _, names in os.walk(self._root / folder):
            inside = Path(parent).relative_to(self._root).as_posix()
            for name in names:
                with suppress(FileNotFoundError):
                    times[f"{inside}/{name}"] = Path(parent, name).stat().st_mtime
        return times

    def folders(self, folder: str) -> set[str]:
        return {path.name for path in (self._root / folder).glob("*/")}

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                (self._root / name).unlink()
                # As in a bucket, an inner folder goes with its last file.
                for folder in Path(name).parents[:-2]:
                    (self._root / folder).rmdir()

    def prune_cache(self, in_use: Set[str]) -> None:
        """A folder has no copies."""


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
