"""What several services must agree on, beside the protobuf records."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import (
    TEXT_KIND_SCREEN,
    TEXT_KIND_SPEECH,
    Bank,
    Caption,
    Location,
    Shot,
    Source,
    TextKind,
)

# The client imports this module, and has no use for NumPy.
if TYPE_CHECKING:
    from shotsift.core.arrays import Bools, Bytes, Floats

Kind: TypeAlias = "TextKind.ValueType"
# What users call each kind of text: captions, speech and screen.
KIND_NAMES = {kind: name.removeprefix("TEXT_KIND_").lower() for name, kind in TextKind.items()}
# The extractors of text, by the kind that each makes. Their consumer groups have these names too.
TEXT_EXTRACTORS = {TEXT_KIND_SPEECH: "speech", TEXT_KIND_SCREEN: "screen-text"}


@dataclass(frozen=True)
class ConceptVectors:
    """The `vectors` (concepts, width) and biases that turn a frame's embedding into scores.

    A concept that is `on_patches` scores its best patches, plus only a share of the frame's score.
    """

    vectors: "Floats"
    biases: "Floats"
    on_patches: "Bools"

    @classmethod
    def none(cls, width: int) -> "ConceptVectors":
        import numpy as np

        return cls(np.zeros((0, width), np.float32), np.zeros(0, np.float32), np.zeros(0, np.bool_))

    @classmethod
    def joined(cls, parts: Sequence["ConceptVectors"]) -> "ConceptVectors":
        import numpy as np

        return cls(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(cls)))


class ScoredFrames(NamedTuple):
    """What the models make of some frames, a row each. Classifiers leave the last two empty."""

    # For the concepts of every bank in turn.
    scores: "Floats"
    embeddings: "Floats"
    # Fine records, as core/patch_codes.py has them.
    patch_codes: "Bytes"


def bank_key(bank: Bank) -> str:
    return f"{bank.name}@{bank.version}"


def query_key(name: str) -> str:
    """Returns a standing query's key, which ignores the letter case and spacing of its name."""
    return " ".join(name.split()).casefold()


def present_locations(source: Source) -> list[Location]:
    """Returns the locations where the file is unchanged, or all of them if there are none."""
    return [place for place in source.locations if not place.replaced_by] or [*source.locations]


def locations_under(source: Source, paths: Iterable[bytes]) -> list[Location]:
    """Returns the source's locations that are at or under one of the absolute paths."""
    separator = os.sep.encode()
    prefixes = tuple(path.rstrip(separator) + separator for path in paths)
    return [at for at in present_locations(source) if (at.path + separator).startswith(prefixes)]


def shown_place(source: Source, folders: Iterable[bytes] = ()) -> str:
    """Returns a feed's address, or a file's path. It prefers one under `folders` that exists."""
    if not source.locations:
        return source.address
    paths = [at.path for at in locations_under(source, folders) or present_locations(source)]
    # The disk may be asleep, so it is looked at only if there are several paths.
    path = next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]
    return path.decode(errors="backslashreplace")


def aired_until_micros(source: Source) -> int:
    """Returns when a source that has an air time went off air, in microseconds since 1970."""
    return source.aired_at.ToMicroseconds() + round(source.duration_seconds * 1e6)


def all_text(hit: Hit) -> list[Caption]:
    return [*hit.captions, *hit.extracted.lines]


def said_text(hit: Hit) -> str:
    """Joins captions and speech track by track, since two languages may be shown at once."""
    tracks: dict[str, list[str]] = {}
    for caption in all_text(hit):
        if caption.kind != TEXT_KIND_SCREEN:
            tracks.setdefault(caption.track, []).append(caption.text)
    return " / ".join(map(" ".join, tracks.values()))


def screen_text(hit: Hit) -> str:
    """Joins the lines that were on screen, each once."""
    return " | ".join(dict.fromkeys(c.text for c in all_text(hit) if c.kind == TEXT_KIND_SCREEN))


def word_spans(caption: Caption) -> Iterator[tuple[int, int]]:
    """Yields where each timed word starts and ends in the caption's text."""
    end = 0
    for word in caption.words:
        text = word.text.strip()
        start = max(caption.text.find(text, end), end)
        yield start, (end := start + len(text))


def is_below(caption: Caption, above: Caption) -> bool:
    """Says whether a line is just below another, about as large, and shown at the same time."""
    low, high = caption.place, above.place
    small, large = sorted((low.bottom - low.top, high.bottom - high.top))
    starts, ends = zip(*((c.start_seconds, c.end_seconds) for c in (caption, above)), strict=True)
    return (
        large < 1.8 * small
        and -0.5 * small < low.top - high.bottom < 0.8 * small
        and max(low.left, high.left) < min(low.right, high.right)
        and min(ends) - max(starts) > (max(ends) - min(starts)) / 2
    )


def is_from_text_extractor(shot: Shot) -> bool:
    """Says whether a message's shot brings speech or screen text, and not scores or captions."""
    return not TEXT_EXTRACTORS.keys().isdisjoint(shot.text_kinds)
