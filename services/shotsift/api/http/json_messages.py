"""Turns JSON into messages and back, within a request's memory."""

import base64
import json
import os
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.api.http.json_values import as_dict
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import PeakReservation, check_field_count, memory_scope, reserve
from shotsift.core.times import read_time

M = TypeVar("M", bound=Message)

# A body is held as text, as values and as a message. One wide character makes text 4 times as big.
_ASCII_COPIES, _WIDE_COPIES = 5, 12
# What a message takes for each byte of its wire format.
_MESSAGE_COPIES = 4
_PATH_FIELD = re.compile("(path|folder)s?$")


@memory_scope()
def from_json(body: bytes, message: M) -> M:
    # Each value follows one of these marks. Few strings have any, and base64 has none.
    check_field_count(sum(map(body.count, b",[{")))
    copies = _ASCII_COPIES if body.isascii() and b"\\u" not in body else _WIDE_COPIES
    reserve(copies * len(body), "reading the request", "send less")
    try:
        return json_format.ParseDict(_parse(body, message.DESCRIPTOR), message)
    except (json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise BadInputError(f"the request is malformed: {cause}") from None


def _parse(body: bytes, kind: Any) -> dict[str, Any]:
    fields = json.loads(body.decode() or "{}", object_pairs_hook=_without_repeats)
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    return _with_plain_values(fields, kind)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields


def _with_plain_values(fields: dict[str, Any], kind: Descriptor) -> dict[str, Any]:
    """Puts times and paths, as people type them, into protobuf's JSON."""

    def convert(value: Any, field: FieldDescriptor) -> Any:
        if isinstance(value, list):
            return [convert(item, field) for item in value]
        if isinstance(value, dict) and field.message_type:
            return _with_plain_values(value, field.message_type)
        if isinstance(value, str) and field.message_type is Timestamp.DESCRIPTOR:
            return read_time(value).isoformat()
        # The base64 of an absolute path starts with L, so this is never mistaken.
        is_path = field.type == field.TYPE_BYTES and _PATH_FIELD.search(field.name)
        if isinstance(value, str) and is_path and value.startswith("/"):
            return base64.b64encode(os.fsencode(value)).decode()
        return value

    known = {**kind.fields_by_camelcase_name, **kind.fields_by_name}
    return {name: convert(v, known[name]) if name in known else v for name, v in fields.items()}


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
    for at, (name, value) in enumerate(as_dict(type(message)(**others)).items()):
        yield f'{", " if at else ""}"{name}": '
        if name in lists:
            for place, item in enumerate(lists[name]):
                yield (", " if place else "[") + json.dumps(as_dict(item))
            yield "]"
        else:
            yield json.dumps(value)
    yield "}"
