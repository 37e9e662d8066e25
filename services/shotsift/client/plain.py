"""Turns any of the client's results into JSON."""

import base64
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import UTC, date, datetime
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp


def to_json(value: object) -> str:
    """Takes a result, a protobuf message, or lists and dicts of them. Times become ISO 8601."""
    return json.dumps(value, default=_plain)


def _plain(part: object) -> object:
    if is_dataclass(part):
        return vars(part)
    if isinstance(part, Timestamp):
        return part.ToDatetime(UTC)
    if isinstance(part, datetime):
        return part.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(part, date):
        return part.isoformat()
    if isinstance(part, Message):
        return {field.name: _value(part, field) for field in part.DESCRIPTOR.fields}
    if isinstance(part, bytes):
        return base64.b64encode(part).decode()
    if isinstance(part, os.PathLike):
        return os.fsdecode(part)
    if isinstance(part, Mapping):
        return dict(part)
    if isinstance(part, Sequence | Iterator):
        return list(part)
    raise TypeError(f"{type(part).__name__} cannot be turned into JSON")


def _value(message: Message, field: Any) -> object:
    """Unlike protobuf's own JSON, this leaves a 64-bit number a number."""
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if field.type != FieldDescriptor.TYPE_ENUM:
        return value
    names = field.enum_type.values_by_number
    return [names[n].name for n in value] if field.is_repeated else names[value].name


def lacking(missing_shards: Sequence[int]) -> dict[str, list[int]]:
    """Gives what each line of JSON gains if its answer is not whole."""
    return {"missing_shards": [*missing_shards]} if missing_shards else {}
