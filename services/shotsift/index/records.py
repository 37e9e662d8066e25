"""A shot with everything that the index holds about it, and a bank's running range."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Doubles, Floats
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Shot
from shotsift.v1.storage_pb2 import BankRange

# The name of the one layer that is not a bank.
EMBEDDINGS = "embeddings"

# A source's id and the shot's number in it.
ShotKey = tuple[str, int]


@dataclass(frozen=True)
class ShotRecord:
    """Layers are float32 (concepts,) for a bank, and int16 (frames, width) for EMBEDDINGS."""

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
        shot = Shot()
        shot.CopyFrom(message.shot)  # A reference would keep the whole message in memory.
        return cls(shot, message.thumbnail, layers)

    def to_message(self) -> ShotScores:
        return ShotScores(
            shot=self.shot,
            thumbnail=self.thumbnail,
            scores={name: v.tobytes() for name, v in self.layers.items() if name != EMBEDDINGS},
            embeddings=[vector.tobytes() for vector in self.layers.get(EMBEDDINGS, ())],
        )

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
