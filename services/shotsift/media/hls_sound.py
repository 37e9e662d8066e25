"""Fetches the sound of an HLS stream that has it in a playlist of its own."""

import io
import math
import time
from collections import deque
from dataclasses import replace

import av

from shotsift.core.errors import BadInputError
from shotsift.media.containers import open_container
from shotsift.media.hls import HlsReader, MediaSegment
from shotsift.media.packets import TimedPacket, sound_packet

_OPTIONS = {"protocol_whitelist": "none", "format_whitelist": "mpegts,mov,aac,mp3,ac3,eac3"}
# Sound in no container states its time in an ID3 tag, as 90 kHz ticks (RFC 8216, 3.4).
_TIME_TAG = b"com.apple.streaming.transportStreamTimestamp\0"
_TIMEOUT_SECONDS = 2.0
_REST_SECONDS = 20.0


class HlsSound:
    """Fetches sound beside the video. If it fails or is slow, it is left out for a while."""

    def __init__(self, video: HlsReader) -> None:
        # Packets on the sound's own clock, appended as they are fetched.
        self.packets: deque[TimedPacket] = deque()
        self._video = video
        self._reader: HlsReader | None = None
        self._decoder: av.AudioCodecContext | None = None
        self._last: MediaSegment | None = None
        self._deadline = self._resting_until = -math.inf

    def fetch(self, video_segment: MediaSegment) -> None:
        """Fetches new sound up to this segment's end, taking both playlists to end together."""
        if time.monotonic() < self._resting_until:
            return
        self._deadline = time.monotonic() + max(_TIMEOUT_SECONDS, video_segment.seconds / 2)
        segments = self._video.playlist.segments
        after = sum(
            segment.seconds for segment in segments if segment.sequence > video_segment.sequence
        )
        try:
            reader = self._current_reader()
            left = sum(segment.seconds for segment in reader.playlist.segments)
            earliest = after + video_segment.seconds + reader.playlist.target_seconds
            for segment in reader.playlist.segments:
                is_new = self._last is None or segment.sequence > self._last.sequence
                if is_new and not segment.is_missing and after < left < earliest + segment.seconds:
                    self._demux(reader.header(segment) + reader.content(segment), segment)
                left -= segment.seconds
        except (BadInputError, av.FFmpegError):
            self._resting_until = time.monotonic() + _REST_SECONDS

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _current_reader(self) -> HlsReader:
        if self._reader is None:
            self._reader = self._video.open_sound(_TIMEOUT_SECONDS)
            if not self._reader.playlist.has_ended:
                self._reader.fetcher.on_chunk = self._check_time
        elif not self._reader.playlist.has_ended:
            self._reader.reload()
        return self._reader

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise BadInputError("its sound is too slow")

    def _demux(self, content: bytes, segment: MediaSegment) -> None:
        at = content.find(_TIME_TAG, 0, 4096) if content.startswith(b"ID3") else -1
        ticks = int.from_bytes(content[at + len(_TIME_TAG) :][:8]) if at >= 0 else 0
        with open_container("", io.BytesIO(content), _OPTIONS) as container:
            for stream in container.streams.audio[:1]:
                # A new decoder for each segment would click at every join.
                last = self._last
                if not last or segment.follows_a_splice or segment.header != last.header:
                    self._decoder = stream.codec_context
                for packet in container.demux(stream):
                    if packet.size and self._decoder:
                        sound = sound_packet(packet, self._decoder)
                        if sound.seconds is not None:
                            sound = replace(sound, seconds=sound.seconds + ticks / 90_000)
                        self.packets.append(sound)
        self._last = segment
