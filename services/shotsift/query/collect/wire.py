"""Writes one protobuf field for many messages at once, in its wire format.

Setting the fields of a thousand hits one by one would take longer than searching a million shots.
Numbers are padded to one width, which the format allows, and parsing takes the padding out.
"""

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from shotsift.core.arrays import Bytes, Doubles, Rows

_VARINT, _EIGHT_BYTES, _WITH_LENGTH = 0, 1, 2


def integers(field: FieldDescriptor, values: Rows) -> Bytes:
    """Encodes an integer field. Like the others here, it gives a row of bytes a message."""
    return _tagged(field, _VARINT, _varints(values, 10))


def doubles(field: FieldDescriptor, values: Doubles) -> Bytes:
    """Encodes doubles of shape (messages,), or (messages, values) for a repeated field."""
    rows = np.ascontiguousarray(values if values.ndim > 1 else values[:, None], "<f8").view(
        np.uint8
    )
    return nested(field, rows) if values.ndim > 1 else _tagged(field, _EIGHT_BYTES, rows)


def nested(field: FieldDescriptor, rows: Bytes, more: Rows | int = 0) -> Bytes:
    """Encodes rows as a message field. The caller will put `more` bytes after each row."""
    lengths = np.full(len(rows), rows.shape[1]) + more
    return _tagged(field, _WITH_LENGTH, np.hstack([_varints(lengths, 4), rows]))


def as_list(rows: Bytes) -> list[bytes]:
    parts: list[bytes] = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    return parts


def _tagged(field: FieldDescriptor, kind: int, rows: Bytes) -> Bytes:
    assert field.number < 16  # Its tag is one byte.
    return np.hstack([np.full((len(rows), 1), field.number << 3 | kind, np.uint8), rows])


def _varints(values: Rows, width: int) -> Bytes:
    shifted = values.view(np.uint64)[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint64)
    groups = shifted.astype(np.uint8)
    groups |= 0x80
    groups[:, -1] &= 0x7F
    return groups
