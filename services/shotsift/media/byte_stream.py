"""Hands a stream of bytes to FFmpeg, and picks programmes from a multiplex."""

import itertools
import time
from collections.abc import Iterator, Sequence

from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.media.transport import Listed, Tables, VideoTrack
from shotsift.media.transport_packets import HEAD_BYTES, is_transport_stream, plain_packets

# Every table comes round within two seconds, even at a satellite's 80 Mbit/s.
_TABLE_BYTES = 20 * 2**20
_TABLE_SECONDS = 2.5


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Returns the first `size` bytes or more, if there are so many, and the unconsumed stream."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, itertools.chain([head], chunks)


def read_tables(chunks: Iterator[bytes]) -> tuple[Tables | None, Iterator[bytes]]:
    """Returns a transport stream's tables, or None for other formats, and the unconsumed stream."""
    head, chunks = peek(chunks, HEAD_BYTES)
    if not is_transport_stream(head):
        return None, chunks
    tables, seen, size, chunks = Tables(), [], 0, plain_packets(head, chunks)
    deadline = time.monotonic() + _TABLE_SECONDS
    for chunk in chunks:
        seen.append(chunk)
        size += len(chunk)
        list(tables.scan(chunk))
        is_named = len(tables.video) == 1 or tables.names.keys() >= set(tables.programmes())
        is_late = bool(tables.programmes()) and time.monotonic() > deadline
        if (tables.is_whole() and is_named) or is_late or size > _TABLE_BYTES:
            break
    # Scan again, for the PMTs that came before the first PAT.
    for chunk in seen if not tables.is_whole() else ():
        list(tables.scan(chunk))
    # A demuxer of a multiplex must know its programme before it has probed for long.
    known = [tables.packets()] if len(tables.programmes()) > 1 else []
    return tables, itertools.chain(known, seen, chunks)


def choose_programmes(tables: Tables | None, wanted: str, name: str) -> list[int]:
    """Resolves "all", or numbers and names with commas between. [0] means the only programme."""
    numbers = tables.programmes() if tables else []
    if not tables or (len(numbers) < 2 and wanted.lower() in ("", "all")):
        if wanted.lower() not in ("", "all"):
            raise BadInputError(f"{name}: not a transport stream, so it has no programmes")
        return [0]
    if wanted.lower() in ("", "all"):
        return numbers if wanted else numbers[:1]
    known = {tables.names.get(n, "").casefold(): n for n in numbers} | {str(n): n for n in numbers}
    choices = [choice.strip().casefold() for choice in wanted.split(",")]
    if missing := [choice for choice in choices if not choice or choice not in known]:
        raise BadInputError(f"{name}: no programme {missing[0]!r}; it has {listed(tables)}")
    return sorted({known[choice] for choice in choices})


def listed(tables: Tables) -> str:
    return ", ".join(f"{n} {tables.names.get(n, '')}".strip() for n in tables.programmes())


class ByteStream:
    """A file object for FFmpeg, in parts.

    FFmpeg cannot follow a change of codec, and loses frames at a change of PID. So a transport
    stream seems to end there, and `next_part` lets a new demuxer start.
    """

    def __init__(self, chunks: Iterator[bytes], programme: int = 0) -> None:
        head, chunks = peek(chunks, HEAD_BYTES)
        self._chunks = plain_packets(head, chunks)
        self.tables = Tables() if is_transport_stream(head) else None
        # The video of the part that is being read, once its tables have passed.
        self.track: VideoTrack | None = None
        # A read error is kept until the frames before it are out. PyAV would raise it at once.
        self.error: ShotsiftError | None = None
        self.programme = programme
        # The streams of the part that is being read, in the order of their table.
        self.streams: Sequence[Listed] = ()
        self._ready = memoryview(b"")
        self._chunk, self._delivered = b"", 0
        self._changes: Iterator[int] = iter(())
        self._next_track: VideoTrack | None = None

    def read(self, size: int) -> bytes:
        while not self._ready and not self._next_track and self._refill():
            pass
        data, self._ready = self._ready[:size], self._ready[size:]
        return bytes(data)

    def next_part(self) -> bool:
        if not (self._next_track and self.tables):
            return False
        self.track, self._next_track = self._next_track, None
        self._ready = memoryview(self.tables.packets())
        self._note_streams()
        return True

    def _note_streams(self) -> None:
        assert self.tables is not None
        self.streams = self.tables.streams.get(self.tables.chosen(self.programme), ())

    def _refill(self) -> bool:
        if self._delivered == len(self._chunk):
            try:
                chunk = None if self.error else next(self._chunks, None)
            except ShotsiftError as error:
                self.error, chunk = error, None
            if chunk is None:
                return False
            self._chunk, self._delivered = chunk, 0
            self._changes = self.tables.scan(chunk) if self.tables else iter(())
        end = next(filter(self._ends_part, self._changes), len(self._chunk))
        self._ready, self._delivered = memoryview(self._chunk)[self._delivered : end], end
        return True

    def _ends_part(self, _: int) -> bool:
        assert self.tables is not None
        track = self.tables.track_of(self.programme)
        self.track = self.track or track
        self._next_track = track if track != self.track else None
        if not self._next_track:
            self._note_streams()
        return self._next_track is not None
