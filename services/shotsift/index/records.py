"""A shot with everything that the index holds about it, and a bank's running range."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Doubles, Floats
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Shot, TextKind
from shotsift.v1.storage_pb2 import BankRange, Text

# A layer is named by a bank's "name@version", by one of these, or by VECTORS and a name.
EMBEDDINGS = "embeddings"
TEXT_LAYERS = {kind: f"text/{name.rpartition('_')[2].lower()}" for name, kind in TextKind.items()}
CAPTIONS = TEXT_LAYERS[TEXT_KIND_CAPTIONS]
VECTORS = "vectors/"

# A source's id and the shot's number in it.
ShotKey = tuple[str, int]


def is_bank(layer: str) -> bool:
    return "@" in layer


def as_array(message: Message) -> Bytes:
    return np.frombuffer(message.SerializeToString(), np.uint8)


@dataclass(frozen=True)
class ShotRecord:
    """A shot whose text, like its scores, is in its layers.

    A bank's is float32 (concepts,), and EMBEDDINGS is int16 (frames, width). Any other has the
    bytes of a `Text` or a `Vectors`.
    """

    shot: Shot
    thumbnail: bytes
    layers: dict[str, NDArray[Any]]

    @property
    def key(self) -> ShotKey:
        return self.shot.source_id, self.shot.number

    @property
    def size_bytes(self) -> int:
        return len(self.thumbnail) + sum(values.nbytes for values in self.layers.values())

    @classmethod
    def from_message(cls, message: ShotScores) -> "ShotRecord":
        layers: dict[str, NDArray[Any]] = {
            bank: np.frombuffer(scores, "<f4") for bank, scores in message.scores.items()
        }
        if message.embeddings:
            layers[EMBEDDINGS] = np.array([np.frombuffer(e, "<i2") for e in message.embeddings])
        layers |= {VECTORS + name: as_array(vectors) for name, vectors in message.vectors.items()}
        shot = Shot()
        shot.CopyFrom(message.shot)  # A reference would keep the whole message in memory.
        for kind in {*shot.text_kinds, *(caption.kind for caption in shot.captions)}:
            captions = [caption for caption in shot.captions if caption.kind == kind]
            layers[TEXT_LAYERS[kind]] = as_array(Text(captions=captions))
        del shot.captions[:], shot.text_kinds[:]
        return cls(shot, message.thumbnail, layers)

    def to_message(self) -> ShotScores:
        message = ShotScores(shot=self.shot, thumbnail=self.thumbnail)
        for name, values in self.layers.items():
            if is_bank(name):
                message.scores[name] = values.tobytes()
            elif name == EMBEDDINGS:
                message.embeddings.extend(vector.tobytes() for vector in values)
            elif name.startswith(VECTORS):
                message.vectors[name.removeprefix(VECTORS)].ParseFromString(values.tobytes())
        for kind, name in TEXT_LAYERS.items():
            if name in self.layers:
                message.shot.text_kinds.append(kind)
                message.shot.captions.extend(Text.FromString(self.layers[name].tobytes()).captions)
        return message

    def joined(self, later: "ShotRecord") -> "ShotRecord":
        """Gives this record, with any layers of `later` that it lacks."""
        return ShotRecord(self.shot, self.thumbnail or later.thumbnail, later.layers | self.layers)


@dataclass(frozen=True)
class Range:
    """Each concept's least, greatest and summed score, (concepts,), over so many shots."""

    minimum: Floats
    maximum: Floats
    total: Doubles
    shots: int

    @classmethod
    def of(cls, scores: Floats) -> "Range":
        """Measures scores of shape (shots, concepts)."""
        return cls(scores.min(axis=0), scores.max(axis=0), scores.sum(0, np.float64), len(scores))

    def __or__(self, other: "Range | None") -> "Range":
        if other is None:
            return self
        return Range(
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
            self.total + other.total,
            self.shots + other.shots,
        )

    @classmethod
    def from_bytes(cls, value: bytes) -> "Range":
        stored = BankRange.FromString(value)
        return cls(
            np.frombuffer(stored.minimum, "<f4"),
            np.frombuffer(stored.maximum, "<f4"),
            np.frombuffer(stored.total, "<f8"),
            stored.shots,
        )

    def to_bytes(self) -> bytes:
        return BankRange(
            minimum=self.minimum.tobytes(),
            maximum=self.maximum.tobytes(),
            total=self.total.tobytes(),
            shots=self.shots,
        ).SerializeToString()
