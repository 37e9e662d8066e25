"""Reads what format 2 stored, until `indexer/migration.py` has rewritten it.

A format 2 table has a serialized `Hit` for each shot, with its captions. It cannot tell a silent
shot from one that had no caption track. So a source counts as captioned if it has any caption.
"""

import logging
from collections.abc import Callable, Container, Mapping, Sequence, Set
from copy import copy
from functools import cached_property, partial

import numpy as np
from google.protobuf.message import DecodeError

from shotsift.core.arrays import Bytes
from shotsift.index.files import ArrayDict
from shotsift.index.layers import MessageLayer, pack_layer
from shotsift.index.records import CAPTIONS, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.strings import Strings
from shotsift.v1.storage_pb2 import Text

Batches = Mapping[str, Sequence[ShotRecord]]

_NO_TEXT: Bytes = np.zeros(0, np.uint8)


class Format2Segment(Segment):
    """It takes its layer of captions from its table."""

    def old_captions(self, captioned: Container[str] = ()) -> ArrayDict | None:
        """Packs the layer, for the sources that have a caption here and for those `captioned`."""
        table, texts = self.table, dict[int, bytes]()
        for source_id, rows in table.rows_by_source.items():
            own = [*map(partial(_text_in, Strings(table.arrays, "hits")), rows)]
            if any(own) or source_id in captioned:
                texts |= dict(zip(rows, own, strict=True))
        values = [np.frombuffer(text, np.uint8) for text in texts.values()]
        return pack_layer(CAPTIONS, np.array([*texts], np.int64), values) if texts else None

    @cached_property
    def messages(self) -> Mapping[str, Sequence[MessageLayer]]:
        if not (arrays := self.old_captions()):
            return self._messages
        old = MessageLayer(arrays, len(arrays["rows"]))
        return {**self._messages, CAPTIONS: [old, *self._messages.get(CAPTIONS, ())]}

    @cached_property
    def captions_at(self) -> Callable[[int], bytes]:
        """Without later layers, describing one hit need not read them all."""
        if CAPTIONS in self._messages:
            return super().captions_at
        return partial(_text_in, Strings(self.table.arrays, "hits"))


def _text_in(hits: Strings, row: int) -> bytes:
    try:
        text = Text.FromString(hits.get(row))
    except DecodeError:
        # Setting the table aside would lose all its shots for the sake of one's captions.
        logging.getLogger(__name__).error("a shot's captions were stored garbled, and are lost")
        return b""
    text.DiscardUnknownFields()
    return text.SerializeToString()


def upgraded_tail(
    batches: Batches, sealed_micros: int, captioned: Set[str] = frozenset()
) -> Batches:
    """Gives every new shot of a captioned source a layer of captions.

    A late layer has a copy of its shot's captions. Its stored time is `sealed_micros` at most.
    """
    records = (record for batch in batches.values() for record in batch)
    captioned = captioned | {r.shot.source_id for r in records if CAPTIONS in r.layers}

    def upgraded(record: ShotRecord) -> ShotRecord:
        shot, layers = copy(record.shot), dict(record.layers)
        if shot.stored_micros <= sealed_micros:
            shot.stored_micros = 0
            layers.pop(CAPTIONS, None)
        elif shot.source_id in captioned:
            layers.setdefault(CAPTIONS, _NO_TEXT)
        return ShotRecord(shot, record.thumbnail, layers)

    return {name: [*map(upgraded, batch)] for name, batch in batches.items()}
