"""Counts a message's fields in its wire format, without the memory that parsing would take."""

from typing import Any

from google.protobuf.message import DecodeError

_VARINT, _WITH_LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def count_fields(content: memoryview, descriptor: Any, most: int) -> int:
    """Includes those of nested messages, and stops once the count is past `most`."""
    count = at = 0
    while at < len(content) and count <= most:
        tag, at = _varint(content, at)
        count, wire_type = count + 1, tag & 7
        if wire_type == _VARINT:
            _, at = _varint(content, at)
        elif wire_type == _WITH_LENGTH:
            length, at = _varint(content, at)
            field = descriptor.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
            if field and field.message_type:
                count += count_fields(content[at : at + length], field.message_type, most - count)
            at += length
        else:
            at += _FIXED_BYTES.get(wire_type, 0)
    return count


def _varint(content: memoryview, at: int) -> tuple[int, int]:
    """Gives the number that starts there, and where it ends."""
    value = 0
    for place, byte in enumerate(content[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise DecodeError
