"""Immutable files of named arrays, which sealed segments are made of."""

import uuid
from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from shotsift.core.errors import ShotsiftError
from shotsift.index.file_store import SEGMENTS_FOLDER, FileStore, MissingFileError

ArrayDict = dict[str, NDArray[Any]]


class Arrays(Protocol):
    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        """An array, or only `part` of its first axis."""


class HeldArrays:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._arrays = arrays

    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        return self._arrays[name][part or slice(None)]


class MappedArrays:
    """Maps its file on first use. It holds no descriptor, so thousands can be open."""

    def __init__(self, store: FileStore, name: str) -> None:
        self._store = store
        self._name = name
        self._file: safe_open | None = None

    def read(self, name: str, part: slice | None = None) -> NDArray[Any]:
        if self._file is None:
            path = self._store.local_path(self._name)
            try:
                self._file = safe_open(path, framework="numpy")
            except FileNotFoundError as error:
                raise MissingFileError(path) from error
            except SafetensorError as error:
                raise ShotsiftError(f"{path}: a file of the index is damaged: {error}") from error
        array: NDArray[Any] = (
            self._file.get_slice(name)[part] if part else self._file.get_tensor(name)
        )
        return array


def write_arrays(store: FileStore, arrays: ArrayDict) -> str:
    """Makes a new file durable, and returns its name."""
    name = f"{SEGMENTS_FOLDER}/{uuid.uuid4().hex}.safetensors"
    store.put(name, save(arrays))
    return name
