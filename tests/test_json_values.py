"""The page's JSON is protobuf's own."""

import math
import random

import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from shotsift.api.http.json_values import as_dict
from shotsift.client.api import SERVICE

_REALS = [0, 0.9, 1 / 3, -1e-7, 16_777_217, 1e30, math.nan, math.inf, -math.inf]


def any_value(field, draw):
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return draw.choice([*_REALS, draw.random()])
    choices = {
        field.TYPE_STRING: ["", "a", 'é"\n'],
        field.TYPE_BYTES: [b"", b"\xff\xfe"],
        field.TYPE_BOOL: [False, True],
    }
    # No enum has a value 999.
    return draw.choice(choices.get(field.type, [0, 1, 2, 999]))


def fill(message, draw, depth):
    message.SetInParent()
    for field in (field for field in message.DESCRIPTOR.fields if draw.random() < 0.6):
        held, kind = getattr(message, field.name), field.message_type
        if kind and kind.GetOptions().map_entry:
            held[any_value(kind.fields[0], draw)] = any_value(kind.fields[1], draw)
        elif kind and depth:
            fill(held.add() if field.is_repeated else held, draw, depth - 1)
        elif not kind and field.is_repeated:
            held.extend(any_value(field, draw) for _ in range(2))
        elif not kind:
            setattr(message, field.name, any_value(field, draw))


@pytest.mark.parametrize("seed", range(8))
def test_every_answer_has_the_values_that_protobuf_gives_it(seed):
    draw = random.Random(seed)
    for method in SERVICE.methods:
        fill(message := GetMessageClass(method.output_type)(), draw, depth=4)
        assert as_dict(message) == json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
