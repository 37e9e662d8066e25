"""Reads and writes the safetensors format without the copies that its library makes.

The library copies each array once to read it and twice to write it. Merged patch codes are 0.5 GB.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes

_TYPES = {"U8": "u1"} | {
    f"{kind}{8 * n}": f"<{kind.lower()}{n}" for kind in "IF" for n in (2, 4, 8)
}
_TYPE_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}


def view_arrays(content: Bytes) -> dict[str, NDArray[Any]]:
    """Gives a file's arrays as views of `content`. Raises ValueError if it is garbled."""
    start = 8 + int.from_bytes(content[:8], "little")
    try:
        return {
            name: content[start:][slice(*about["data_offsets"])]
            .view(_TYPES[about["dtype"]])
            .reshape(about["shape"])
            for name, about in json.loads(content[8:start].tobytes()).items()
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("the header is garbled") from error


def serialize_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    header, parts, end = {}, [], 0
    # The widest types first, so that every array is aligned.
    for name in sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)):
        array = np.ascontiguousarray(arrays[name])
        span = [end, end := end + array.nbytes]
        kind = _TYPE_NAMES[array.dtype]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": span}
        parts.append(array.data)
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *parts])
