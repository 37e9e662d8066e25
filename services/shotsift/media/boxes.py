"""Walks the outer boxes of an ISO media file, such as an MP4 segment or a HEIF picture."""

from collections.abc import Iterator
from typing import NamedTuple

HEADER_BYTES = 8


class Box(NamedTuple):
    kind: bytes
    start: int
    # As the box states it, so it may reach past the content.
    size: int


def boxes(content: bytes) -> Iterator[Box]:
    """Stops after a box that states less than its own header's size."""
    at = 0
    while at < len(content):
        size = int.from_bytes(content[at : at + 4])
        size = int.from_bytes(content[at + 8 : at + 16]) if size == 1 else size
        yield Box(content[at + 4 : at + 8], at, size)
        if size < HEADER_BYTES:
            return
        at += size
