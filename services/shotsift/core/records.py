"""What several services must agree on, beside the protobuf records."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from shotsift.core.arrays import Floats
from shotsift.v1.records_pb2 import Bank, Source

# The side of the square pictures that the segmenter sends and the model takes.
PICTURE_SIDE = 224


@dataclass(frozen=True)
class ConceptVectors:
    """A concept scores `frame_share` of the frame's similarity, plus its best patches' if asked.

    `vectors` has shape (concepts, width).
    """

    vectors: Floats
    on_patches: bool
    frame_share: float


def bank_key(bank: Bank) -> str:
    return f"{bank.name}@{bank.version}"


def is_under(source: Source, paths: Iterable[bytes]) -> bool:
    """Whether one of the source's files is at or under one of the absolute paths."""
    separator = os.sep.encode()
    prefixes = tuple(path.rstrip(separator) + separator for path in paths)
    return any((place.path + separator).startswith(prefixes) for place in source.locations)
