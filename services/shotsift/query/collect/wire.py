"""Writes one protobuf field for many messages at once, in its wire format.

Setting the fields of a thousand hits one by one would take longer than searching a million shots.
Numbers are padded to one width, which the format allows, and parsing takes the padding out.
"""

from functools import cache
from itertools import accumulate

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from shotsift.core.arrays import Bytes, Doubles, Rows

_VARINT, _EIGHT_BYTES, _WITH_LENGTH = 0, 1, 2
_SHIFTS = np.arange(0, 70, 7, dtype=np.uint64)[:, None]
_NO_MORE = np.zeros(1, np.int64)

# Blocks of bytes that stand side by side. Each has a row for every message, or one for them all.
Columns = list[Bytes]


def integers(field: FieldDescriptor, values: Rows) -> Columns:
    return [_tag(field, _VARINT), _varints(values, 10)]


def doubles(field: FieldDescriptor, values: Doubles) -> Columns:
    """Encodes doubles of shape (messages,), or (messages, values) for a repeated field."""
    rows = np.ascontiguousarray(values.reshape(len(values), -1), "<f8").view(np.uint8)
    return nested(field, [rows]) if values.ndim > 1 else [_tag(field, _EIGHT_BYTES), rows]


def nested(field: FieldDescriptor, columns: Columns, more: Rows = _NO_MORE) -> Columns:
    """Encodes a message or a string. The caller will put `more` bytes after each row."""
    lengths = sum(column.shape[1] for column in columns) + more
    return [_tag(field, _WITH_LENGTH), _varints(lengths, 4), *columns]


def as_list(columns: Columns) -> list[bytes]:
    ends = [*accumulate(column.shape[1] for column in columns)]
    rows = np.empty((max(map(len, columns)), ends[-1]), np.uint8)
    for column, end in zip(columns, ends, strict=True):
        rows[:, end - column.shape[1] : end] = column
    parts: list[bytes] = rows.view(f"V{ends[-1]}").ravel().tolist()
    return parts


@cache
def _tag(field: FieldDescriptor, kind: int) -> Bytes:
    assert field.number < 16  # So it is one byte.
    return np.array([[field.number << 3 | kind]], np.uint8)


def _varints(values: Rows, width: int) -> Bytes:
    groups = (values.view(np.uint64) >> _SHIFTS[:width]).astype(np.uint8)
    groups[:-1] |= 0x80
    groups[-1] &= 0x7F
    return groups.T
