"""Immutable files of named arrays, which sealed segments are made of."""

import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from shotsift.core.errors import RetryError, ShotsiftError

ArrayDict = dict[str, NDArray[Any]]


class Arrays(Protocol):
    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        """An array, or only `part` of its first axis."""


class MissingFileError(RetryError):
    """A segment was rewritten after the snapshot was taken, or its file is lost."""


class HeldArrays:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._arrays = arrays

    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        return self._arrays[name][part or slice(None)]


class MappedArrays:
    """Maps its file on first use. It holds no descriptor, so thousands can be open."""

    def __init__(self, folder: "SegmentFolder", name: str) -> None:
        self._folder = folder
        self._name = name
        self._file: safe_open | None = None

    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        if self._file is None:
            path = self._folder.local_path(self._name)
            try:
                self._file = safe_open(path, framework="numpy")
            except FileNotFoundError as error:
                raise MissingFileError(f"{path}: a file of the index is missing") from error
            except SafetensorError as error:
                raise ShotsiftError(f"{path}: a file of the index is damaged: {error}") from error
        array: NDArray[Any] = (
            self._file.get_slice(name)[part] if part else self._file.get_tensor(name)
        )
        return array


class SegmentFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, arrays: ArrayDict) -> str:
        """Makes a new file durable, and returns its name."""
        name = f"{uuid.uuid4().hex}.safetensors"
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            with (self._path / name).open("wb") as file:
                file.write(save(arrays))
                file.flush()
                os.fsync(file.fileno())
            self._sync()
        except OSError as error:
            self.delete([name])
            raise ShotsiftError(f"{self._path}: {error.strerror}") from error
        return name

    def local_path(self, name: str) -> Path:
        return self._path / name

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            # Nothing refers to the file, so one that stays only takes room.
            with suppress(OSError):
                (self._path / name).unlink()

    def _sync(self) -> None:
        if os.name == "posix":
            descriptor = os.open(self._path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
