"""Fetches the sound of an HLS stream that has it in a playlist of its own."""

import io
import math
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import av

from shotsift.core.errors import BadInputError
from shotsift.media.containers import open_container
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import MediaSegment, Playlist
from shotsift.media.packets import TimedPacket, sound_packet

_OPTIONS = {"protocol_whitelist": "none", "format_whitelist": "mpegts,mov,aac,mp3,ac3,eac3"}
# Sound in no container states its time in an ID3 tag, as 90 kHz ticks (RFC 8216, 3.4).
_TIME_TAG = b"com.apple.streaming.transportStreamTimestamp\0"
_TIMEOUT_SECONDS = 2.0
_REST_SECONDS = 20.0
_WARNING_SECONDS = 600.0


class HlsSound:
    """Fetches sound beside the video. What fails is left out, with a warning."""

    def __init__(self, video: HlsReader, warn: Callable[[str], None]) -> None:
        # Packets on the sound's own clock, appended as they are fetched.
        self.packets: deque[TimedPacket] = deque()
        self._video, self._warn = video, warn
        self._reader: HlsReader | None = None
        self._loaded_with: Playlist | None = None
        self._decoder: av.AudioCodecContext | None = None
        self._last: MediaSegment | None = None
        self._deadline = self._resting_until = self._quiet_until = -math.inf
        video.on_segment = self._fetch

    def _fetch(self, video_segment: MediaSegment) -> None:
        """Fetches new sound up to this segment's end, taking both playlists to end together."""
        self._deadline = time.monotonic() + max(_TIMEOUT_SECONDS, video_segment.seconds / 2)
        video = self._video.playlist
        # It is loaded no more often than the video's playlist is.
        if video is not self._loaded_with and time.monotonic() >= self._resting_until:
            with self._sparing_the_picture():
                self._load()
                self._loaded_with = video
        if not (reader := self._reader):
            return
        sound = reader.playlist
        until = sound.seconds - video.seconds + video_segment.end_seconds
        since = until - video_segment.seconds - sound.target_seconds
        first = bisect_left(sound.segments, since, key=lambda segment: segment.end_seconds)
        stop = bisect_left(sound.segments, until, key=lambda segment: segment.start_seconds)
        for segment in sound.segments[first:stop]:
            is_new = self._last is None or segment.sequence > self._last.sequence
            if is_new and not segment.is_missing and time.monotonic() >= self._resting_until:
                with self._sparing_the_picture():
                    self._demux(reader, segment)

    def _load(self) -> None:
        if self._reader is None:
            self._reader = self._video.open_sound(_TIMEOUT_SECONDS)
            if not self._reader.playlist.has_ended:
                self._reader.fetcher.on_chunk = self._check_time
        elif not self._reader.playlist.has_ended:
            self._reader.reload()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise BadInputError("it is too slow")

    @contextmanager
    def _sparing_the_picture(self) -> Iterator[None]:
        """Warns of a failure, and leaves the sound out for a while if that held the picture up."""
        name, started = self._video.name, time.monotonic()
        try:
            yield
        except (BadInputError, av.FFmpegError) as error:
            # If the feed is being stopped, this raises again, and the sound is not to blame.
            self._video.fetcher.on_chunk()
            now = time.monotonic()
            if now - started > _TIMEOUT_SECONDS / 2 or now > self._deadline:
                self._resting_until = now + _REST_SECONDS
            if now > self._quiet_until:
                self._quiet_until = now + _WARNING_SECONDS
                cause = error if isinstance(error, BadInputError) else "a segment is damaged"
                self._warn(f"{name}: sound is left out: {str(cause).removeprefix(f'{name}: ')}")

    def _demux(self, reader: HlsReader, segment: MediaSegment) -> None:
        if not (self._last and reader.continues(self._last, segment)):
            # Only then, as a new decoder for each segment would click at every join.
            self._decoder = None
            reader.begin_run(segment)
        content = reader.run_header + reader.content(segment)
        at = content.find(_TIME_TAG, 0, 4096) if content.startswith(b"ID3") else -1
        ticks = int.from_bytes(content[at + len(_TIME_TAG) :][:8]) if at >= 0 else 0
        with open_container(reader.name, io.BytesIO(content), _OPTIONS) as container:
            for stream in container.streams.audio[:1]:
                self._decoder = self._decoder or stream.codec_context
                for packet in container.demux(stream):
                    if packet.size and self._decoder:
                        sound = sound_packet(packet, self._decoder)
                        if sound.seconds is not None:
                            sound = replace(sound, seconds=sound.seconds + ticks / 90_000)
                        self.packets.append(sound)
        self._last = segment
