"""Refuses a message that would damage the index or break a later search."""

import re

import numpy as np

from shotsift.core.errors import BadInputError
from shotsift.core.limits import AIR_SECONDS, MAX_FRAMES_PER_SHOT
from shotsift.core.patch_codes import COARSE_BYTES, FINE_BYTES, LAYER_NAME
from shotsift.index.records import TEXT_LAYERS, ShotRecord, is_bank
from shotsift.index.snapshot import Snapshot
from shotsift.v1.pipeline_pb2 import ShotScores, Vectors
from shotsift.v1.records_pb2 import Source

_LONGEST_SOURCE_SECONDS = 1e10
_VECTORS_NAME = re.compile(r"[\w.-]{1,64}")


def check_source(source: Source) -> None:
    if not source.source_id or not source.source_id.isprintable():
        raise BadInputError("a message names no source")
    if source.aired_at.seconds not in AIR_SECONDS or not 0 <= source.aired_at.nanos < 10**9:
        raise BadInputError(f"the air time of source {source.source_id} is out of range")
    if not 0 <= source.duration_seconds < _LONGEST_SOURCE_SECONDS:
        raise BadInputError(f"the length of source {source.source_id} is out of range")


def checked_record(message: ShotScores, snapshot: Snapshot) -> ShotRecord:
    shot = message.shot

    def unfit(cause: str) -> BadInputError:
        return BadInputError(f"shot {shot.shot_id} was not stored: {cause}")

    if shot.source_id != message.source.source_id:
        raise unfit("it names another source")
    if (
        not -_LONGEST_SOURCE_SECONDS
        < shot.start_seconds
        <= shot.end_seconds
        < _LONGEST_SOURCE_SECONDS
    ):
        raise unfit("its times are out of range")
    if message.embeddings and message.model != snapshot.model:
        raise unfit(f"its embeddings are from {message.model}, not {snapshot.model}")
    if any(len(e) != 2 * int(snapshot.meta.get("embedding_width", -1)) for e in message.embeddings):
        raise unfit("its embeddings have the wrong length")
    for bank in snapshot.dropped_banks & message.scores.keys():
        del message.scores[bank]
    for bank, scores in message.scores.items():
        if bank not in snapshot.banks:
            raise unfit(f"the index does not know the bank {bank}")
        if len(scores) != 4 * len(snapshot.banks[bank].concepts):
            raise unfit(f"it has the wrong number of scores for {bank}")
    if not {*shot.text_kinds, *(caption.kind for caption in shot.captions)} <= TEXT_LAYERS.keys():
        raise unfit("it has an unknown kind of text")
    if not all(map(_VECTORS_NAME.fullmatch, message.vectors)):
        raise unfit("a layer of vectors needs a name of up to 64 letters, digits, dots and hyphens")
    codes = message.vectors.get(LAYER_NAME, Vectors()).frames
    if len(codes) > MAX_FRAMES_PER_SHOT or {*map(len, codes)} - {0, COARSE_BYTES, FINE_BYTES}:
        raise unfit("its patch codes have the wrong length")
    record = ShotRecord.from_message(message)
    if not all(np.isfinite(v).all() for name, v in record.layers.items() if is_bank(name)):
        raise unfit("some of its scores are not finite")
    return record
