"""Gives live shots their captions, in a later message if an HLS feed's subtitles lag."""

import math
from collections.abc import Callable, Iterator

from shotsift.media.captions.cues import LATE_SECONDS
from shotsift.media.frame import Frame
from shotsift.media.hls import HlsReader
from shotsift.media.hls_subtitles import HlsSubtitles
from shotsift.media.video import Video
from shotsift.v1.pipeline_pb2 import ShotFrames
from shotsift.v1.records_pb2 import Shot, Source


class LateCaptions:
    """Serves one video. In it, a shot's source begins at `zero` seconds."""

    def __init__(
        self, video: Video, hls: HlsReader | None, send: Callable[[ShotFrames], None]
    ) -> None:
        self._video, self._send = video, send
        self._text = hls.subtitles if hls and hls.subtitles.tracks else None
        self._waiting: list[tuple[Source, ShotFrames, float]] = []

    def attach(self, shot: Shot, zero: float, *, by_seconds: float = -math.inf) -> bool:
        """Gives a shot its captions if they are all in, or overdue. Returns whether it did."""
        start, end = zero + shot.start_seconds, zero + shot.end_seconds
        aired = self._video.aired_seconds or 0.0
        is_whole = self._text is None or self._has_all(self._text, aired + start, aired + end)
        if not is_whole and by_seconds < end + LATE_SECONDS:
            return False
        # The last subtitles may have come after the last frame.
        self._video.place_raw_cues(end)
        keep_from = min((at + m.shot.start_seconds for _, m, at in self._waiting), default=math.inf)
        self._video.captions.attach(shot, zero, keep_from)
        if not (is_whole or shot.captions):
            del shot.text_kinds[:]
        return True

    def _has_all(self, text: HlsSubtitles, start_aired: float, end_aired: float) -> bool:
        """Takes note of how the tracks are doing, and returns whether none is to be waited for."""
        for track, cause in text.unread.items():
            self._video.caption_reader.unread(track, cause)
        if text.has_words:
            self._video.captions.trust_from_start()
        elif text.unread.keys() == text.tracks.keys():
            return True
        return text.cover(start_aired, end_aired)

    def wait_for(self, source: Source, sent: ShotFrames, zero: float) -> None:
        # It has the thumbnail too, since whichever message is stored first becomes the shot.
        self._waiting.append((source, ShotFrames(shot=sent.shot, thumbnail=sent.thumbnail), zero))

    def watch(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes the frames on, and releases text once for each second of them."""
        second = 0
        for frame in frames:
            if second != (second := int(frame.seconds)):
                self.release(frame.seconds)
            yield frame

    def release(self, seconds: float) -> None:
        """Sends the text that is whole, or overdue now that the video has reached `seconds`."""
        for source, text, zero in list(self._waiting):
            if self.attach(text.shot, zero, by_seconds=seconds):
                self._waiting.remove((source, text, zero))
                if text.shot.text_kinds or text.shot.captions:
                    text.source.CopyFrom(source)
                    self._send(text)
