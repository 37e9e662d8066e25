"""Encodes pictures, sound and subtitles as an MP4 that any browser plays."""

from collections import deque
from collections.abc import Iterable, Sequence
from fractions import Fraction

import av
from av.container import OutputContainer
from av.video.frame import PictureType

from shotsift.footage.export.cues import Cue
from shotsift.footage.play.shaping import FrameFilter, fitted_size
from shotsift.footage.play.soundtrack import SAMPLE_RATE, Soundtrack
from shotsift.footage.play.subtitle_track import SubtitleTrack
from shotsift.media.packets import Picture

# A whole number of these makes a frame at every broadcast rate.
_TICK = Fraction(1, 360_000)
_PREVIEW_BOX, _EXPORT_BOX = (1280, 720), (4096, 4096)
_PREVIEW = {"preset": "ultrafast", "crf": "25"}
# Without B-frames, so that frames of uneven length keep their lengths.
_EXPORT = {"preset": "veryfast", "crf": "18", "bf": "0"}
# Sound is written this far behind the picture, by when all of it has come.
_SOUND_LAG_SECONDS = 15


class Mp4Writer:
    """Writes one clip. Its first picture decides the size, and whether there is sound."""

    def __init__(
        self,
        container: OutputContainer,
        first: Picture,
        sound: Soundtrack,
        cues: Sequence[Cue],
        *,
        for_preview: bool,
    ) -> None:
        self._container, self._sound = container, sound
        self._zero_seconds = sound.zero_seconds = self._end_seconds = first.seconds
        size = fitted_size(first, _PREVIEW_BOX if for_preview else _EXPORT_BOX, enlarge=False)
        self._filter = FrameFilter(size, quickly=for_preview)
        self._ticks: deque[tuple[int, int]] = deque()
        self._durations: dict[int | None, int] = {}
        rate = Fraction(min(max(first.frame_rate, 1), 240)).limit_denominator(1001)
        options = (_PREVIEW if for_preview else _EXPORT) | {"g": str(round(2 * rate))}
        self._video = container.add_stream("libx264", rate, options)
        self._video.width, self._video.height = size
        self._video.time_base = self._video.codec_context.time_base = _TICK
        self._video.codec_context.thread_type = "AUTO"
        self._audio = None
        if first.has_sound:
            coder = {"aac_coder": "fast"} if for_preview else {}
            self._audio = container.add_stream("aac", SAMPLE_RATE, coder, layout="stereo")
            self._audio.bit_rate = 128_000 if for_preview else 192_000
        self._subtitles = [
            SubtitleTrack(container, name, (c for c in cues if c.track == name), first.seconds)
            for name in sorted({cue.track for cue in cues})
        ]

    def add(self, picture: Picture, until_seconds: float) -> None:
        start, end = (
            round((seconds - self._zero_seconds) / _TICK)
            for seconds in (picture.seconds, until_seconds)
        )
        self._ticks.append((start, end - start))
        self._end_seconds = until_seconds
        self._encode(self._filter.push(picture))
        if self._video.codec_context.is_open:
            self._write_sound(picture.seconds - _SOUND_LAG_SECONDS, is_end=False)
            for track in self._subtitles:
                track.write_until(picture.seconds, is_end=False)

    def finish(self) -> None:
        self._encode(self._filter.finish())
        self._mux_video(None)
        self._write_sound(self._end_seconds, is_end=True)
        for track in self._subtitles:
            track.write_until(self._end_seconds, is_end=True)
        if self._audio:
            self._container.mux(self._audio.encode(None))

    def _encode(self, frames: Iterable[av.VideoFrame]) -> None:
        encoder = self._video.codec_context
        for frame in frames:
            if not encoder.is_open:
                encoder.colorspace, encoder.color_range = frame.colorspace, frame.color_range
            frame.pts, duration = self._ticks.popleft()
            frame.time_base, frame.pict_type = _TICK, PictureType.NONE
            self._durations[frame.pts] = duration
            self._mux_video(frame)

    def _mux_video(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)

    def _write_sound(self, until_seconds: float, *, is_end: bool) -> None:
        for frame in self._sound.frames_until(until_seconds, is_end=is_end):
            if self._audio:
                self._container.mux(self._audio.encode(frame))
