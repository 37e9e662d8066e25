"""Where each scored frame lies in its shot. The index stores this beside the frames' embeddings."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from shotsift.index.records import VECTORS
from shotsift.index.snapshot import Place
from shotsift.media.bars import ActiveArea
from shotsift.v1.pipeline_pb2 import Vectors

FRAME_TIMES = "times-1"
# Seconds from the shot's start, and the shares of the width and height that black bars leave.
_FIELDS = struct.Struct("<3f")


class FrameTime(NamedTuple):
    offset_seconds: float
    area: ActiveArea


def pack_times(offsets_seconds: Iterable[float], area: ActiveArea) -> Vectors:
    return Vectors(frames=[_FIELDS.pack(offset, *area) for offset in offsets_seconds])


def read_times(place: Place) -> list[FrameTime]:
    """Gives a shot's frames in time order, or none if it was indexed without their times."""
    segment, row = place
    stored = Vectors.FromString(segment.message(VECTORS + FRAME_TIMES, row) or b"")
    fields = (_FIELDS.unpack(frame) for frame in stored.frames if len(frame) == _FIELDS.size)
    return [FrameTime(offset, ActiveArea(width, height)) for offset, width, height in fields]
