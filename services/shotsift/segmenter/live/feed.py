"""Keeps one feed connected, whatever it does."""

import itertools
import logging
import math
import random
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from shotsift.core.channels import (
    BYTE_SCHEMES,
    STANDARD_INPUT,
    WEB_SCHEMES,
    Channel,
    is_hls,
    scheme_of,
)
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.headers import split_headers
from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.byte_stream import ByteStream, choose_programmes, peek, read_tables
from shotsift.media.camera import Receiver, is_camera
from shotsift.media.containers import Part, address_chunks, address_parts, stream_parts
from shotsift.media.decoding import Decoding
from shotsift.media.fetching import Fetcher, standard_input_chunks
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import is_playlist
from shotsift.media.hls_sound import HlsSound
from shotsift.media.markup import SNIFF_BYTES, markup_cause
from shotsift.media.video import Video
from shotsift.runtime import metrics
from shotsift.segmenter.live.hls_follower import HlsFollower
from shotsift.segmenter.live.multiplex import share
from shotsift.segmenter.live.recorder import Recorder

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 10.0
# The first picture needs the tables and a key frame.
_START_TIMEOUT_FACTOR = 3
_LISTENS = re.compile(r"^(udp|rtp)://|^tcp://.*[?&]listen", re.IGNORECASE)
_DECODER_THREADS = 2


class Feed:
    """Reads a feed, and reconnects. `recorder_for` must give a channel the same one each time."""

    def __init__(
        self,
        channel: Channel,
        recorder_for: Callable[[str], Recorder],
        stall_seconds: float,
        decoding: Decoding,
        warn: Callable[[str], None],
    ) -> None:
        self.stopping = threading.Event()
        self.problem = ""
        self.recorders: dict[str, Recorder] = {}
        self._channel, self._name = channel, channel.name
        self._recorder_for = recorder_for
        self._stall_seconds = self._timeout_seconds = stall_seconds
        self._decoding = decoding
        self._warn = warn
        self._follower: HlsFollower | None = None
        self._sound: HlsSound | None = None
        self._connected_at = 0.0
        metrics.SHED_SHOTS.labels(channel.name)
        metrics.CLOCK_MOVES.labels(channel.name)
        self._has_ended = self._was_live = False

    def run(self) -> None:
        """Reads until it is told to stop, or until a feed that may end has ended."""
        wait = _FIRST_WAIT_SECONDS
        while not self.stopping.is_set():
            self._connected_at, self._has_ended = time.monotonic(), False
            before = [recorder.progress.aired_until for recorder in self.recorders.values()]
            try:
                with ExitStack() as stack:
                    self._connect(stack)
                problem = "the feed ended"
            except BadInputError as error:
                problem = str(error).removeprefix(f"{self._name}: ")
            except ShotsiftError:
                raise
            except Exception as error:
                # Whatever one feed provokes, it must not take the others down.
                logging.getLogger(__name__).debug("a feed failed", exc_info=True)
                problem = f"reading failed with {type(error).__name__}"
            progressed = before != [r.progress.aired_until for r in self.recorders.values()]
            if self.stopping.is_set():
                return
            if self._has_ended and (
                self._channel.may_end or self._channel.source == STANDARD_INPUT
            ):
                self.problem = "" if problem == "the feed ended" else problem
                return
            if progressed or problem != self.problem:
                self._warn(f"{self._name}: {problem}; connecting again")
            self.problem = problem
            for recorder in self.recorders.values() if progressed else ():
                recorder.gap_reason = problem
            metrics.FEED_RECONNECTS.labels(self._name).inc()
            wait = _FIRST_WAIT_SECONDS if progressed else min(2 * wait, _LONGEST_WAIT_SECONDS)
            # A sender that calls while nothing listens would be turned away.
            wait = _FIRST_WAIT_SECONDS if _LISTENS.search(self._channel.source) else wait
            self.stopping.wait(wait * random.uniform(0.5, 1))

    def _connect(self, stack: ExitStack) -> None:
        source, scheme = split_headers(self._channel.source)[0], scheme_of(self._channel.source)
        if self._channel.check_address and scheme not in WEB_SCHEMES:
            self._channel.check_address(source)
        self._timeout_seconds = self._stall_seconds
        if source == STANDARD_INPUT:
            self._read(self._to_its_end(standard_input_chunks()))
        elif scheme in BYTE_SCHEMES:
            chunks = address_chunks(self._name, source, self._stall_seconds)
            self._read(stack.enter_context(closing(chunks)))
        elif scheme in WEB_SCHEMES:
            self._read_web(stack)
        else:
            parts = address_parts(self._name, source, self._stall_seconds, self._decoding)
            self._record(self._name, parts)

    def _read_web(self, stack: ExitStack) -> None:
        channel = self._channel
        fetcher = Fetcher(self._name, channel.source, self._stall_seconds, channel.check_address)
        stack.enter_context(closing(fetcher))
        download = stack.enter_context(closing(fetcher.chunks(fetcher.root)))
        head = peek(self._watched(download), SNIFF_BYTES)[0]
        chunks = itertools.chain([head], download)
        progress = self._recorder(self._name).progress
        if cause := markup_cause(head):
            self._has_ended = not progress.aired_until  # If it has worked, this is an error page.
            raise BadInputError(f"{self._name}: {cause}")
        if is_playlist(head):
            fetcher.on_chunk = self._check
            content = fetcher.whole(chunks, MAX_TEXT_FILE_BYTES)
            if b"#EXTINF" in content and not is_hls(content.decode(errors="replace")):
                self._has_ended = True
                raise BadInputError(
                    f"{self._name}: it is a channel list; give it to --channel-list"
                )
            self._read_hls(HlsReader(self._name, fetcher.root, fetcher, content=content))
        elif fetcher.length is None and is_camera(head):
            self._read_camera(stack.enter_context(closing(Receiver(chunks))))
        elif fetcher.length is None:
            self._read(chunks)
        else:
            # A file, not a feed. Reading it again would only index it twice.
            mark = f"{fetcher.length} {fetcher.version}"
            if progress.finished_file == mark:
                self._has_ended = True
                return
            try:
                self._read(self._to_its_end(chunks))
            except BadInputError as error:
                if self._has_ended and not self.stopping.is_set():
                    raise BadInputError(
                        f"{error}; if it is a recording, download it first"
                    ) from None
                raise
            finally:
                progress.finished_file = (
                    mark if self._has_ended and not self.stopping.is_set() else ""
                )

    def _read_hls(self, hls: HlsReader) -> None:
        recorder = self._recorder(self._name)
        follower = self._follower = self._follower or HlsFollower(recorder.progress, recorder.clock)
        self._was_live |= not hls.playlist.has_ended
        self._timeout_seconds = max(self._stall_seconds, 3 * hls.playlist.target_seconds)
        has_own_sound = hls.sound_address and recorder.needs_sound
        self._sound = HlsSound(hls, self._warn) if has_own_sound else None

        def pause(seconds: float) -> None:
            self.stopping.wait(seconds)
            if follower.has_only_old_segments and self._has_stalled():
                raise BadInputError(
                    f"{self._name}: its playlist has nothing later than what is indexed"
                )
            self._check()

        while True:
            head, chunks = peek(follower.run(hls, pause), 1)
            if head:
                self._record_bytes(self._name, ByteStream(chunks), hls)
            if not follower.at_discontinuity:
                break
            recorder.gap_reason = "the playlist had a hole, or moved on faster than it was read"
            self._connected_at = time.monotonic()
        # A live playlist may say that it has ended whenever its encoder restarts.
        self._has_ended = hls.playlist.has_ended and not self._was_live
        if follower.refusal:
            raise BadInputError(str(follower.refusal))

    def _read_camera(self, receiver: Receiver) -> None:
        source = ByteStream(self._watched(receiver.chunks()))
        parts = stream_parts(
            self._name, source, live=True, decoding=self._decoding, arrived_at=receiver.arrived_at
        )
        self._record(self._name, parts)

    def _read(self, chunks: Iterator[bytes]) -> None:
        is_pipe = self._channel.source == STANDARD_INPUT
        # Of what comes through a pipe, only a transport stream can be picked up in the middle.
        self._timeout_seconds = math.inf if is_pipe else self._stall_seconds
        tables, chunks = read_tables(self._watched(chunks))
        if is_pipe and tables:
            self._timeout_seconds, self._connected_at = self._stall_seconds, time.monotonic()
        numbers = choose_programmes(tables, self._channel.programme, self._name)
        wanted = self._channel.programme.lower()
        if len(numbers) == 1 and (wanted != "all" or not numbers[0]):
            self._record_bytes(self._name, ByteStream(chunks, numbers[0]))
        else:
            for number in numbers:
                self._recorder(f"{self._name}/{number}")
            share(chunks, numbers, self._record_programme, self.stopping)

    def _record_programme(self, number: int, chunks: Iterator[bytes]) -> None:
        name = f"{self._name}/{number}"
        try:
            self._record_bytes(name, ByteStream(chunks, number))
        except Exception:
            self._recorder(name).gap_reason = "the programme had no picture"
            raise

    def _record_bytes(self, name: str, source: ByteStream, hls: HlsReader | None = None) -> None:
        self._record(name, stream_parts(name, source, live=True, decoding=self._decoding), hls)

    def _record(
        self, name: str, parts: Generator[Part, None, None], hls: HlsReader | None = None
    ) -> None:
        with Video(
            name, parts, threads=_DECODER_THREADS, warn=self._warn, with_captions=True
        ) as video:
            if hls and self._follower:
                video.raw_cues, video.aired_seconds = (
                    hls.subtitles.cues,
                    self._follower.aired_seconds,
                )
                video.outside_sound = self._sound.packets if self._sound else None
            elif scheme_of(self._channel.source) not in ("", *BYTE_SCHEMES, *WEB_SCHEMES):
                video.on_packet = self._check
            may_replay = scheme_of(self._channel.source) not in ("udp", "rtp")
            self._recorder(name).record(video, self.stopping.is_set, hls, may_replay=may_replay)

    def _recorder(self, name: str) -> Recorder:
        if name not in self.recorders:
            self.recorders = self.recorders | {name: self._recorder_for(name)}
        return self.recorders[name]

    def _to_its_end(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        yield from chunks
        self._has_ended = True

    def _watched(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            self._check()

    def _check(self) -> None:
        """Raises BadInputError on a stop, or if no picture comes even though bytes still do."""
        if self.stopping.is_set():
            raise BadInputError(f"{self._name}: stopped")
        if self._has_stalled():
            raise BadInputError(f"{self._name}: no picture for {self._timeout_seconds:g} s")

    def _has_stalled(self) -> bool:
        seen = [r.last_frame_at for r in self.recorders.values() if r.is_on_air]
        timeout = self._timeout_seconds * (1 if seen else _START_TIMEOUT_FACTOR)
        return time.monotonic() - max(seen, default=self._connected_at) > timeout
