"""Opens a file close to a given time, where a jump gives the same times as a full pass."""

import itertools
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.media.byte_stream import ByteStream, read_tables
from shotsift.media.containers import file_parts, stream_parts
from shotsift.media.fetching import file_chunks
from shotsift.media.files import is_unsplit_multiplex, open_file
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import is_playlist
from shotsift.media.hls_video import open_playlist
from shotsift.media.packets import Picture
from shotsift.media.timeline import WRAP_SECONDS
from shotsift.media.transport import Tables
from shotsift.media.transport_packets import (
    HEAD_BYTES,
    PACKET_BYTES,
    plain_packets,
    presentation_seconds,
)
from shotsift.media.video import Video

# Up to here, reading on is as quick as opening the file twice.
_NEAR_SECONDS = 20.0
# A stream with no index is entered this early, in the hope of a key frame.
_RUN_UP_SECONDS = 12.0
_REORDER_SECONDS = 0.5
# A capture's last frames may not decode, and a playlist's durations are rounded.
_SLACK_SECONDS = 0.45
_PROBE_BYTES = 2**21
# In these formats, timestamps cannot wrap or start again.
_INDEXED_FORMATS = {"mov", "matroska", "mxf"}


def pictures_near(
    path: Path,
    programme: int,
    from_seconds: float,
    length_seconds: float,
    prepare: Callable[[Video], None],
) -> Generator[Picture, None, None]:
    """Yields the pictures from the one shown at `from_seconds` on, and perhaps earlier ones.

    `length_seconds` is what a full pass found. `prepare` is given each Video before it is read.
    """
    if from_seconds > _NEAR_SECONDS:
        try:
            video = _jump(path, programme, from_seconds, length_seconds)
        except BadInputError:
            video = None  # The place that it landed on is damaged.
        if video:
            with video:
                prepare(video)
                pictures = video.pictures(from_seconds)
                first = next(pictures, None)
                if first and first.decoded.pts is not None and first.seconds <= from_seconds:
                    yield first
                    yield from pictures
                    return
    with open_file(path, programme, threads=0, with_sound=True) as video:
        prepare(video)
        yield from video.pictures(from_seconds)


def _jump(path: Path, programme: int, seconds: float, length_seconds: float) -> Video | None:
    with open_file(path, programme) as start:
        next(start.pictures(), None)
        origin, format_name = start.origin_seconds or 0.0, start.format_name
        # A frame can last for three fields.
        last_frame_from = length_seconds - 1.6 / start.frame_rate
    with closing(file_chunks(path)) as chunks:
        head = next(chunks, b"")
        tables = read_tables(itertools.chain([head], chunks))[0]
    if is_playlist(head):
        return _jump_in_playlist(path, origin, seconds - _RUN_UP_SECONDS)
    if tables and not is_unsplit_multiplex(path, head, programme):
        return _jump_in_transport_stream(path, tables, programme, origin, seconds, last_frame_from)
    if format_name.partition(",")[0] not in _INDEXED_FORMATS:
        return None
    video = Video(str(path), file_parts(path, origin + seconds - _REORDER_SECONDS), threads=0)
    video.join_at(origin, seconds)
    return video


def _jump_in_playlist(path: Path, origin: float, seconds: float) -> Video | None:
    hls = HlsReader(str(path), path.absolute().as_uri())
    segments = hls.playlist.segments
    starts = [segment.start_seconds for segment in segments]
    number = sum(start <= seconds for start in starts) - 1
    # Only the first run is on the clock that `origin` belongs to.
    hls.begin_run(segments[0])
    if not all(itertools.starmap(hls.continues, itertools.pairwise(segments[: number + 1]))):
        return None
    # A splice that the playlist does not declare shows as a clock that has strayed from it.
    with open_playlist(str(path), hls, first_segment=number) as probe:
        probe.join_at(origin, starts[number])
        first = next(probe.pictures(), None)
    if first is None or abs(first.seconds - starts[number]) > _SLACK_SECONDS:
        return None
    video = open_playlist(str(path), hls, first_segment=number, threads=0, with_sound=True)
    video.join_at(origin, starts[number])
    return video


def _jump_in_transport_stream(
    path: Path, tables: Tables, programme: int, origin: float, seconds: float, last: float
) -> Video | None:
    """Seeks by bisection, if the last timestamp fits the length and so the file has one clock.

    `last` is the earliest that its last frame can start, going by that length.
    """
    track = tables.track_of(programme)
    if track is None:
        return None

    def times_at(offset: int) -> list[float]:
        data = b"".join(file_chunks(path, range(offset, offset + _PROBE_BYTES)))
        return [(raw - origin) % WRAP_SECONDS for raw in presentation_seconds(data, track.pid)]

    size = path.stat().st_size
    ending = times_at(max(0, size - _PROBE_BYTES))[-16:]
    if not ending or not 0 <= max(ending) - last <= _SLACK_SECONDS:
        return None
    low, low_seconds, high, high_seconds = 0, 0.0, size, last
    while seconds - low_seconds > _RUN_UP_SECONDS + 2 and high - low > 100 * PACKET_BYTES:
        middle = (low + high) // 2
        found = times_at(middle)[:1]
        if not (found and low_seconds - 1 < found[0] < high_seconds + 1):
            return None
        if found[0] <= seconds - _RUN_UP_SECONDS:
            low, low_seconds = middle, found[0]
        else:
            high, high_seconds = middle, found[0]
    low -= low % PACKET_BYTES
    head = b"".join(file_chunks(path, range(HEAD_BYTES)))
    rest = plain_packets(head, file_chunks(path, range(low, size)))
    chunks = itertools.chain([tables.packets()], rest)
    parts = stream_parts(str(path), ByteStream(chunks, programme), live=False)
    video = Video(str(path), parts, threads=0)
    video.join_at(origin, low_seconds)
    return video
