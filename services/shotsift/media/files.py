"""Opens a video file, with the subtitles that lie beside it."""

import stat
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError
from shotsift.media.byte_stream import ByteStream, choose_programmes, listed, peek, read_tables
from shotsift.media.captions.sidecar_reading import Timing, read_sidecars
from shotsift.media.captions.sidecars import find_sidecars
from shotsift.media.captions.text_tracks import has_words
from shotsift.media.containers import file_parts, open_container, stream_parts
from shotsift.media.decoding import EXACT, Decoding
from shotsift.media.fetching import file_chunks
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import is_playlist
from shotsift.media.hls_video import open_playlist
from shotsift.media.timecode import start_timecode
from shotsift.media.transport_packets import HEAD_BYTES, has_long_packets, is_transport_stream
from shotsift.media.video import Video

_USUAL_BYTES_A_SECOND, _LEAST_BYTES_A_SECOND = 500_000, 2_000


def check_readable(path: Path) -> None:
    check_path(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInputError(f"{path}: not a regular file")
        if not status.st_size:
            raise BadInputError(f"{path}: the file is empty")
        path.open("rb").close()
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


def open_file(
    path: Path,
    programme: int = 0,
    *,
    threads: int = 1,
    decoding: Decoding = EXACT,
    warn: Callable[[str], None] = lambda _: None,
    with_sound: bool = False,
    with_captions: bool = False,
) -> Video:
    check_readable(path)
    name, (head, chunks) = str(path), peek(file_chunks(path), HEAD_BYTES)
    if is_playlist(head):
        hls = HlsReader(name, path.absolute().as_uri())
        video = open_playlist(
            name,
            hls,
            threads=threads,
            decoding=decoding,
            warn=warn,
            with_sound=with_sound,
            with_captions=with_captions,
        )
    elif is_transport_stream(head) and not is_unsplit_multiplex(path, head, programme):
        source = ByteStream(read_tables(chunks)[1], programme)
        parts = stream_parts(name, source, live=False, decoding=decoding)
        video = Video(name, parts, threads=threads, warn=warn, with_captions=with_captions)
    else:
        video = Video(
            name,
            file_parts(path, decoding=decoding),
            threads=threads,
            warn=warn,
            with_captions=with_captions,
        )
        if with_captions and video.has_subtitle_streams and _has_subtitle_words(path):
            video.captions.trust_from_start()
    if with_captions and find_sidecars(path):
        duration = video.duration_seconds or stated_duration(path)
        timecode = start_timecode(path, video)
        timing = Timing(video.start_seconds or 0.0, duration, video.frame_rate, timecode)
        video.caption_reader.add_sidecars(read_sidecars(path, timing, warn), video.start_seconds)
    return video


def is_unsplit_multiplex(path: Path, head: bytes, programme: int) -> bool:
    """Format 2 knew no programmes in longer packets. Its shots are of the largest picture."""
    if programme or not has_long_packets(head):
        return False
    with closing(file_chunks(path)) as chunks:
        tables = read_tables(chunks)[0]
    return tables is not None and len(tables.programmes()) > 1


def _has_subtitle_words(path: Path) -> bool:
    """Looks ahead, so that the shots before a text track's first cue count as silent."""
    with closing(file_parts(path)) as parts:
        return has_words(next(parts).container)


def programmes_of(path: Path, wanted: str, warn: Callable[[str], None]) -> dict[int, str]:
    """Returns the programmes to read, with their names. Any file but a multiplex has only 0."""
    check_readable(path)
    with closing(file_chunks(path)) as chunks:
        tables = read_tables(chunks)[0]
    numbers = choose_programmes(tables, wanted, str(path))
    if tables and numbers[0] and not wanted:
        warn(f"{path}: reading programme {numbers[0]}; --programme takes all, or {listed(tables)}")
    return {number: tables.names.get(number, "") if tables else "" for number in numbers}


def stated_duration(path: Path) -> float:
    """Returns the file's stated length, or else a guess from its size. Raises if it cannot open."""
    with open_file(path) as video:
        if video.duration_seconds:
            return video.duration_seconds
    # A transport stream is read as a stream, and only a look at its end tells its length.
    with (
        suppress(BadInputError),
        open_container("", str(path.absolute()), {"format_whitelist": "mpegts"}) as ts,
    ):
        # Clocks that jump make it absurd.
        if 0 < (ts.duration or 0) / 1e6 < max(600, path.stat().st_size / _LEAST_BYTES_A_SECOND):
            return (ts.duration or 0) / 1e6
    return path.stat().st_size / _USUAL_BYTES_A_SECOND
