"""Turns a message into the values of protobuf's JSON, with every field that has no presence.

`MessageToDict` gives the same, but looks into each field's type again for every value. So it
takes longer than most calls do.
"""

import base64
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp

# None stands for one that gives a value as it is.
_Converter = Callable[[Any], Any] | None
_WIDE = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)


def as_dict(message: Message) -> dict[str, Any]:
    """Its empty lists are shared, so do not change them."""
    defaults, converters = _layout(message.DESCRIPTOR)
    values = defaults.copy()
    for field, value in message.ListFields():
        name, convert = converters[field]
        values[name] = convert(value) if convert else value
    return values


@cache
def _layout(kind: Any) -> tuple[dict[str, Any], dict[Any, tuple[str, _Converter]]]:
    converters = {field: (field.name, _of_field(field)) for field in kind.fields}
    empty, defaults = GetMessageClass(kind)(), {}
    for field, (name, convert) in converters.items():
        if not field.has_presence:
            defaults[name] = convert(getattr(empty, name)) if convert else getattr(empty, name)
    return defaults, converters


def _of_field(field: Any) -> _Converter:
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert = _of_value(field.message_type.fields_by_name["value"])
        return lambda items: {k: convert(v) if convert else v for k, v in items.items()}
    convert = _of_value(field)
    if not field.is_repeated:
        return convert
    return (lambda items: [*map(convert, items)]) if convert else list


def _of_value(field: Any) -> _Converter:
    if field.message_type:
        return Timestamp.ToJsonString if field.message_type is Timestamp.DESCRIPTOR else as_dict
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == field.TYPE_BYTES:
        return lambda content: base64.b64encode(content).decode()
    if field.type == field.TYPE_FLOAT:
        return lambda value: _real(
            float(str(np.float32(value)))
        )  # With no more digits than it has.
    if field.type == field.TYPE_DOUBLE:
        return _real
    return str if field.cpp_type in _WIDE else None


def _real(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
