"""Opens a saved HLS playlist as one video, whose runs follow each other as in a player."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace

from shotsift.core.errors import BadInputError
from shotsift.media.byte_stream import ByteStream
from shotsift.media.containers import Part, stream_parts
from shotsift.media.decoding import EXACT, Decoding
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import MediaSegment
from shotsift.media.hls_sound import HlsSound
from shotsift.media.video import Video

# Dates and durations disagree by less than this.
_SLIP_SECONDS = 2.0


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
    sound = HlsSound(hls, warn) if with_sound and hls.sound_address else None
    found, is_whole = hls.subtitles.fetch_saved() if with_captions else ([], False)
    texts = deque(found)

    def release_cues(run_end: MediaSegment) -> None:
        """Each run has its own clock, so its cues are placed only once it is being read."""
        is_last = run_end is hls.playlist.segments[-1]
        while texts and (is_last or texts[0][0] < run_end.end_seconds):
            hls.subtitles.cues += texts.popleft()[1]

    parts = _parts(hls, first_segment, decoding, warn, release_cues)
    video = Video(name, parts, threads=threads, warn=warn, with_captions=with_captions)
    video.raw_cues, video.aired_seconds = hls.subtitles.cues, _aired_seconds(hls, warn)
    for track, cause in hls.subtitles.unread.items():
        video.caption_reader.unread(track, cause)
    if hls.subtitles.has_words and is_whole:
        video.captions.trust_from_start()
    video.duration_seconds = hls.playlist.seconds
    video.outside_sound = sound.packets if sound else None
    return video


def _parts(
    hls: HlsReader,
    first_segment: int,
    decoding: Decoding,
    warn: Callable[[str], None],
    on_run: Callable[[MediaSegment], None],
) -> Generator[Part, None, None]:
    """Gives each run a demuxer. A run that is missing or cannot be opened keeps its length."""
    left = deque(hls.playlist.segments[first_segment:])
    read_until: float | None = None
    is_spliced = False
    while left:
        first, header_before = left[0], hls.run_header
        is_spliced |= first.follows_a_splice
        if first.is_missing:
            left.popleft()
            continue
        is_spliced |= hls.begin_run(first) != header_before
        last = _run_end(hls, left)
        on_run(last)
        hole = first.start_seconds - read_until if is_spliced and read_until is not None else None
        source, has_opened = ByteStream(_contents(hls, left, last)), False
        try:
            with closing(stream_parts(hls.name, source, live=False, decoding=decoding)) as parts:
                for part in parts:
                    yield replace(part, may_jump=True, spliced_after_seconds=hole)
                    hole, has_opened = None, True
        except BadInputError as error:
            if source.error or read_until is None:
                raise
            warn(f"{error}, at {first.start_seconds:g} s of the playlist; that part is left out")
        if has_opened:
            # A demuxer may give up at a damaged segment, and the next one then starts after it.
            read_until, is_spliced = left[0].start_seconds if left else 0.0, False
    if read_until is None:
        raise BadInputError(f"{hls.name}: the playlist has no video")


def _run_end(hls: HlsReader, segments: deque[MediaSegment]) -> MediaSegment:
    last = next(following := iter(segments))
    for segment in following:
        if not hls.continues(last, segment):
            break
        last = segment
    return last


def _contents(hls: HlsReader, left: deque[MediaSegment], last: MediaSegment) -> Iterator[bytes]:
    """Takes segments from `left`, up to `last`."""
    header = hls.run_header
    while left and left[0].sequence <= last.sequence:
        hls.on_segment(segment := left.popleft())
        yield header + hls.content(segment)
        header = b""


def _aired_seconds(hls: HlsReader, warn: Callable[[str], None]) -> float | None:
    """Returns when the first picture was on air, going back from the first segment with a date."""
    segments = hls.playlist.segments
    start = next(segment.start_seconds for segment in segments if not segment.is_missing)
    dated = [(s.aired - s.start_seconds + start, s.start_seconds) for s in segments if s.aired]
    for (aired, seconds), (before, _) in zip(dated[1:], dated, strict=False):
        if abs(aired - before) > _SLIP_SECONDS:
            warn(
                f"{hls.name}: its dates jump by {aired - before:+,.0f} s at {seconds:g} s, "
                "and later air times do not follow them"
            )
            break
    return dated[0][0] if dated else None
