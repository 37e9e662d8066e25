"""Opens a video file, with the subtitles that lie beside it."""

import math
import stat
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text
from shotsift.media.byte_stream import ByteStream, choose_programmes, listed, peek, read_tables
from shotsift.media.captions import parse_subtitles
from shotsift.media.containers import file_parts, open_container, stream_parts
from shotsift.media.decoding import EXACT, Decoding
from shotsift.media.fetching import file_chunks
from shotsift.media.hls import HlsReader, is_playlist
from shotsift.media.hls_sound import HlsSound
from shotsift.media.transport import HEAD_BYTES, is_transport_stream
from shotsift.media.video import Video

_SUBTITLE_SUFFIXES = (".srt", ".vtt")
_USUAL_BYTES_A_SECOND, _LEAST_BYTES_A_SECOND = 500_000, 2_000


def check_readable(path: Path) -> None:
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
    elif is_transport_stream(head):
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
    for sidecar in sidecars(path) if with_captions else ():
        try:
            video.captions.add(parse_subtitles(read_text(sidecar), _track(path, sidecar)))
            video.captions.known_from_seconds = 0.0
        except BadInputError as error:
            warn(f"{path}: its subtitles are left out: {error}")
    return video


def open_playlist(
    name: str,
    hls: HlsReader,
    *,
    first_segment: int = 0,
    threads: int = 1,
    decoding: Decoding = EXACT,
    warn: Callable[[str], None] = lambda _: None,
    with_sound: bool = False,
    with_captions: bool = False,
) -> Video:
    sound = HlsSound(hls) if with_sound and hls.sound_address else None
    if sound:
        hls.on_segment = sound.fetch
    parts = stream_parts(
        name, ByteStream(hls.recording(first_segment)), live=False, decoding=decoding
    )
    video = Video(name, parts, threads=threads, warn=warn, with_captions=with_captions)
    video.raw_cues, video.aired_seconds = hls.cues, hls.aired_seconds
    if hls.has_subtitles_for(0, math.inf):
        video.captions.known_from_seconds = 0.0
    video.duration_seconds = hls.duration_seconds
    video.outside_sound = sound.packets if sound else None
    if any(segment.follows_a_splice for segment in hls.playlist.segments):
        video.expect_no_holes()
    return video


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


def sidecars(path: Path) -> list[Path]:
    """Finds the subtitle files beside NAME.mp4, such as NAME.srt and NAME.LANGUAGE.vtt."""
    try:
        names = _subtitles_by_stem(path.absolute().parent, path.parent.stat().st_mtime_ns)
    except OSError:
        return []
    return [path.with_name(name) for name in names.get(path.stem, ())]


@lru_cache(maxsize=64)
def _subtitles_by_stem(folder: Path, changed_at: int) -> Mapping[str, list[str]]:
    """Lists a folder's subtitles. It is cached, so that a folder of many files is listed once."""
    found = defaultdict(list)
    for name in sorted(file.name for file in folder.iterdir()):
        if name.lower().endswith(_SUBTITLE_SUFFIXES):
            found[name[:-4]].append(name)
            stem, _, language = name[:-4].rpartition(".")
            if stem and language[:2].isalpha() and len(language.split("-")[0]) <= 3:
                found[stem].append(name)
    return found


def _track(video: Path, sidecar: Path) -> str:
    return sidecar.name[len(video.stem) + 1 :].encode(errors="replace").decode()
