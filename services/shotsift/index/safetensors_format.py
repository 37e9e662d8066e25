"""Reads and writes the safetensors format without the copies that its library makes.

The library copies each array once to read it and twice to write it. Merged patch codes are 2 GB.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes
from shotsift.index.streams import AnyArray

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


def header_of(arrays: Mapping[str, AnyArray]) -> bytes:
    """Gives the start of a file in which these arrays follow in this order."""
    header, end = {}, 0
    for name, array in arrays.items():
        span = [end, end := end + array.nbytes]
        kind = _TYPE_NAMES[array.dtype]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
