"""What several services must agree on, beside the protobuf records."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from shotsift.core.arrays import Bools, Floats
from shotsift.v1.records_pb2 import Bank, Caption, Location, Source


@dataclass(frozen=True)
class ConceptVectors:
    """A concept scores its vector's product with the frame, plus its bias.

    One that is `on_patches` scores its best patches, and only a share of that. `vectors` has shape
    (concepts, width).
    """

    vectors: Floats
    biases: Floats
    on_patches: Bools

    @classmethod
    def none(cls, width: int) -> "ConceptVectors":
        return cls(np.zeros((0, width), np.float32), np.zeros(0, np.float32), np.zeros(0, np.bool_))

    @classmethod
    def joined(cls, parts: Sequence["ConceptVectors"]) -> "ConceptVectors":
        return cls(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(cls)))


def bank_key(bank: Bank) -> str:
    return f"{bank.name}@{bank.version}"


def query_key(name: str) -> str:
    """What a standing query goes by, whatever the letter case and spacing of its name."""
    return " ".join(name.split()).casefold()


def present_locations(source: Source) -> list[Location]:
    """Without the places where the file has changed since, unless there are no others."""
    return [place for place in source.locations if not place.replaced_by] or [*source.locations]


def locations_under(source: Source, paths: Iterable[bytes]) -> list[Location]:
    """The source's files that are at or under one of the absolute paths."""
    separator = os.sep.encode()
    prefixes = tuple(path.rstrip(separator) + separator for path in paths)
    return [at for at in present_locations(source) if (at.path + separator).startswith(prefixes)]


def shown_place(source: Source, folders: Iterable[bytes] = ()) -> str:
    """A feed's address, or where the file is, by choice under `folders`, or was last seen."""
    if not source.locations:
        return source.address
    paths = [at.path for at in locations_under(source, folders) or present_locations(source)]
    # Only a choice is worth a look at a disk that may be asleep.
    path = next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]
    return path.decode(errors="backslashreplace")


def aired_until_micros(source: Source) -> int:
    """When a source that has an air time went off air, since 1970."""
    return source.aired_at.ToMicroseconds() + round(source.duration_seconds * 1e6)


def caption_text(captions: Iterable[Caption]) -> str:
    """Track after track, since two languages may be on screen at once."""
    tracks: dict[str, list[str]] = {}
    for caption in captions:
        tracks.setdefault(caption.track, []).append(caption.text)
    return " / ".join(map(" ".join, tracks.values()))
