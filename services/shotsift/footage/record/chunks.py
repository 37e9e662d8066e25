"""The files of a recording: a few seconds of a feed's own packets each.

A chunk is a line of JSON and then the packets. It is in no standard container, because muxers
refuse the timestamps, the changes of codec and the cuts between key frames that feeds bring.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from shotsift.core.errors import BadInputError
from shotsift.footage.record.codecs import Codec
from shotsift.storage.checksums import DamagedFileError, json_with_checksum
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import RECORDINGS_FOLDER, source_folder

# The furthest that a key frame is looked for.
LONGEST_GOP_SECONDS = 30
_FOLDER_SECONDS = 60
_NAME = re.compile(r".*/(\d+)_(-?\d+)_(-?\d+)_(\d+)")


class RecordedPacket(NamedTuple):
    """A packet. Without `is_timed`, its time is only counted from those before it."""

    codec: Codec
    data: bytes
    seconds: float
    duration_seconds: float
    is_timed: bool
    is_key: bool
    restarts: bool


@dataclass(frozen=True)
class Display:
    frame_rate: float
    rotation: float
    forced_pixel_aspect: float
    has_sound: bool


@dataclass(frozen=True)
class Chunk:
    """Packets that include video, on the source's clock. A source's chunks are numbered in turn."""

    source_id: str
    number: int
    display: Display
    units: Sequence[RecordedPacket]

    @property
    def size_bytes(self) -> int:
        return sum(len(unit.data) for unit in self.units)


class StoredChunk(NamedTuple):
    """The facts that a chunk's file name holds."""

    number: int
    start_seconds: float
    end_seconds: float
    expires_seconds: int
    name: str


def write_chunk(files: FileStore, chunk: Chunk, expires_seconds: float) -> None:
    video = [unit for unit in chunk.units if not unit.codec.is_sound]
    start = min(unit.seconds for unit in video)
    end = max(unit.seconds + unit.duration_seconds for unit in video)
    codecs = list(dict.fromkeys(unit.codec for unit in chunk.units))
    header = {
        "display": asdict(chunk.display),
        "codecs": [asdict(codec) for codec in codecs],
        "units": [[codecs.index(unit.codec), len(unit.data), *unit[2:]] for unit in chunk.units],
    }
    folder = f"{source_folder(RECORDINGS_FOLDER, chunk.source_id)}/{_minute(start)}"
    name = f"{chunk.number}_{round(start * 1000)}_{round(end * 1000)}_{math.ceil(expires_seconds)}"
    line = json.dumps(header, separators=(",", ":")).encode()
    content = b"".join([line, b"\n", *(unit.data for unit in chunk.units)])
    files.put(f"{folder}/{name}", json_with_checksum(content))


def read_chunk(files: FileStore, name: str) -> tuple[Display, list[RecordedPacket]]:
    """Reads a chunk. Raises MissingFileError if it has been deleted since it was listed."""
    try:
        line, _, data = files.read(name).partition(b"\n")
        header, units, at = json.loads(line), [], 0
        codecs = [Codec(**codec) for codec in header["codecs"]]
        for codec, size, *rest in header["units"]:
            units.append(RecordedPacket(codecs[codec], data[at : at + size], *rest))
            at += size
        if at != len(data):
            raise ValueError
        return Display(**header["display"]), units
    except MissingFileError:
        raise
    except (DamagedFileError, ValueError, LookupError, TypeError):
        raise BadInputError(f"{name}: this part of the recording is damaged") from None


def stored_chunks(files: FileStore, source_id: str) -> list[StoredChunk]:
    """Lists a source's chunks. One that a crash left half written expires an hour later."""
    written = files.listing(source_folder(RECORDINGS_FOLDER, source_id))
    return [
        _parsed(name) or StoredChunk(0, 0, 0, int(when) + 3600, name)
        for name, when in written.items()
    ]


def chunks_during(
    files: FileStore, source_id: str, start_seconds: float, end_seconds: float
) -> Iterator[StoredChunk]:
    """Yields the chunks that overlap the span, in order. It lists each minute only when needed."""
    folder = source_folder(RECORDINGS_FOLDER, source_id)
    for minute in range(_minute(start_seconds - LONGEST_GOP_SECONDS), _minute(end_seconds) + 1):
        for chunk in sorted(filter(None, map(_parsed, files.listing(f"{folder}/{minute}")))):
            if chunk.start_seconds < end_seconds and chunk.end_seconds > start_seconds:
                yield chunk


def _minute(seconds: float) -> int:
    return max(0, int(seconds // _FOLDER_SECONDS))


def _parsed(name: str) -> StoredChunk | None:
    if not (match := _NAME.fullmatch(name)):
        return None
    number, start, end, expires = map(int, match.groups())
    return StoredChunk(number, start / 1000, end / 1000, expires, name)
