"""Immutable files of named arrays, which sealed segments are made of."""

import json
import uuid
from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray
from safetensors.numpy import save

from shotsift.core.errors import ShotsiftError
from shotsift.index.file_store import SEGMENTS_FOLDER, FileStore, MissingFileError
from shotsift.index.mapping import map_file

ArrayDict = dict[str, NDArray[Any]]

_TYPES = {"U8": "u1", "I16": "<i2", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8"}


class Arrays(Protocol):
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...

    def __contains__(self, name: str, /) -> bool: ...


class MappedArrays:
    """Maps its file on first use. Its arrays are views, so only the pages in use are read."""

    def __init__(self, store: FileStore, name: str) -> None:
        self._store = store
        self._name = name
        self._arrays: Mapping[str, NDArray[Any]] | None = None

    def __getitem__(self, name: str) -> NDArray[Any]:
        return (self._arrays or self._open())[name]

    def __contains__(self, name: str) -> bool:
        return name in (self._arrays or self._open())

    def _open(self) -> Mapping[str, NDArray[Any]]:
        """The safetensors library would copy each array that it hands out."""
        path = self._store.local_path(self._name)
        try:
            content = map_file(path)
            start = 8 + int.from_bytes(content[:8], "little")
            self._arrays = {
                name: content[start:][slice(*about["data_offsets"])]
                .view(_TYPES[about["dtype"]])
                .reshape(about["shape"])
                for name, about in json.loads(content[8:start].tobytes()).items()
            }
        except FileNotFoundError as error:
            raise MissingFileError(path) from error
        except OSError as error:
            raise ShotsiftError(f"{path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ShotsiftError(f"{path}: a file of the index is damaged: {error}") from error
        return self._arrays


def write_arrays(store: FileStore, arrays: ArrayDict) -> str:
    """Makes a new file durable, and returns its name."""
    name = f"{SEGMENTS_FOLDER}/{uuid.uuid4().hex}.safetensors"
    store.put(name, save(arrays))
    return name
