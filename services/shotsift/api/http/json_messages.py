"""Turns JSON into messages and back, within a request's memory."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import PeakReservation, check_field_count, memory_scope, reserve

M = TypeVar("M", bound=Message)

# A body is held as text, as values and as a message. One wide character makes text 4 times as big.
_ASCII_COPIES, _WIDE_COPIES = 5, 12
# What a message takes for each byte of its wire format.
_MESSAGE_COPIES = 4


@memory_scope()
def from_json(body: bytes, message: M) -> M:
    # Each value follows one of these marks. Few strings have any, and base64 has none.
    check_field_count(sum(map(body.count, b",[{")))
    copies = _ASCII_COPIES if body.isascii() and b"\\u" not in body else _WIDE_COPIES
    reserve(copies * len(body), "reading the request", "send less")
    try:
        return json_format.Parse(body or "{}", message)
    except (json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise BadInputError(f"the request is malformed: {cause}") from None


@memory_scope()
def to_json(message: Message) -> bytearray:
    memory = PeakReservation("the answer", "ask for fewer hits")
    held, text = _MESSAGE_COPIES * message.ByteSize(), bytearray()
    for part in _parts(message):
        check_time()
        memory.cover(held + len(text) + len(part))
        text += part.encode()
    return text


def _parts(message: Message) -> Iterator[str]:
    """Lists of messages go item by item, since as dicts they take ten times their text."""
    lists: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for field, value in message.ListFields():
        kind = field.message_type
        is_list = field.is_repeated and kind and not kind.GetOptions().map_entry
        (lists if is_list else others)[field.name] = value
    yield "{"
    for at, (name, value) in enumerate(_as_dict(type(message)(**others)).items()):
        yield f'{", " if at else ""}"{name}": '
        if name in lists:
            for place, item in enumerate(lists[name]):
                yield (", " if place else "[") + json.dumps(_as_dict(item))
            yield "]"
        else:
            yield json.dumps(value)
    yield "}"


def _as_dict(message: Message) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
