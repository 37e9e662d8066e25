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
from shotsift.media.hls_parts import UnreadableError
from shotsift.media.hls_playlist import MediaSegment
from shotsift.media.hls_sound import HlsSound
from shotsift.media.timeline import LONGEST_OUTAGE_SECONDS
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

    parts = _Runs(hls, first_segment, warn).parts(decoding, release_cues)
    video = Video(name, parts, threads=threads, warn=warn, with_captions=with_captions)
    video.raw_cues, video.aired_seconds = hls.subtitles.cues, _aired_seconds(hls, warn)
    for track, cause in hls.subtitles.unread.items():
        video.caption_reader.unread(track, cause)
    if hls.subtitles.has_words and is_whole:
        video.captions.trust_from_start()
    video.duration_seconds = hls.playlist.seconds
    video.outside_sound = sound.packets if sound else None
    return video


class _Runs:
    """Gives each run a demuxer. What is missing or damaged keeps its length."""

    def __init__(self, hls: HlsReader, first_segment: int, warn: Callable[[str], None]) -> None:
        self._hls, self._warn = hls, warn
        self._left = deque(hls.playlist.segments[first_segment:])
        # The segments that the present demuxer has been given.
        self._given: list[MediaSegment] = []
        # Where the last run that could be opened ends, in the playlist's time.
        self._read_until: float | None = None

    def parts(
        self, decoding: Decoding, on_run: Callable[[MediaSegment], None]
    ) -> Generator[Part, None, None]:
        """Calls `on_run` with each run's last segment, before the run is read."""
        hls, is_spliced = self._hls, False
        while self._left:
            first, header_before = self._left[0], hls.run_header
            is_spliced |= first.follows_a_splice
            if first.is_missing:
                self._left.popleft()
                continue
            is_spliced |= hls.begin_run(first) != header_before
            on_run(last := self._run_end())
            source, has_opened = ByteStream(self._contents(last)), False
            if not self._given:
                continue
            start, until = self._given[0].start_seconds, self._read_until
            # The clock would take a long gap for a splice, and close it.
            is_spliced |= start - (until or start) > LONGEST_OUTAGE_SECONDS - _SLIP_SECONDS
            hole = start - until if is_spliced and until is not None else None
            try:
                with closing(stream_parts(hls.name, source, live=False, decoding=decoding)) as run:
                    for part in run:
                        yield replace(part, may_jump=True, spliced_after_seconds=hole)
                        hole, has_opened = None, True
            except BadInputError as error:
                if source.error:
                    raise
                self._leave_out(first, error, is_first=True)
            if has_opened:
                self._read_until, is_spliced = self._given[-1].end_seconds, False
        if self._read_until is None:
            raise BadInputError(f"{hls.name}: the playlist has no video")

    def _run_end(self) -> MediaSegment:
        last = next(following := iter(self._left))
        for segment in following:
            if not self._hls.continues(last, segment):
                break
            last = segment
        return last

    def _contents(self, last: MediaSegment) -> Iterator[bytes]:
        """Yields segments up to `last`. Any that the demuxer leaves become the next run."""
        self._given = []
        while self._left and self._left[0].sequence <= last.sequence:
            self._hls.on_segment(segment := self._left.popleft())
            try:
                content = self._hls.content(segment)
            except UnreadableError as error:
                self._leave_out(segment, error, is_first=not self._given)
                continue
            header = b"" if self._given else self._hls.run_header
            self._given.append(segment)
            yield header + content

    def _leave_out(self, segment: MediaSegment, error: BadInputError, *, is_first: bool) -> None:
        """Raises at the very start, since all times count from there."""
        if is_first and self._read_until is None:
            raise error
        self._warn(f"{error}, so the part at {segment.start_seconds:g} s is left out")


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
