"""Encodes pictures, sound and subtitles as an MP4 that any browser plays."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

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


@dataclass(frozen=True)
class Layout:
    """What an MP4 must know of its tracks before its first frame."""

    size: tuple[int, int]
    frame_rate: float
    has_sound: bool
    subtitle_tracks: Collection[str]
    for_preview: bool
    # Whether several sources must be brought to one colour matrix.
    is_mixed: bool = False

    @classmethod
    def of(cls, first: Picture, tracks: Collection[str], *, for_preview: bool) -> Self:
        size = fitted_size(first, _PREVIEW_BOX if for_preview else _EXPORT_BOX, enlarge=False)
        return cls(size, first.frame_rate, first.has_sound, tracks, for_preview)

    @classmethod
    def holding(cls, layouts: Sequence["Layout"], tracks: Collection[str]) -> "Layout":
        return replace(
            max(layouts, key=lambda layout: layout.size[0] * layout.size[1]),
            frame_rate=max(layout.frame_rate for layout in layouts),
            has_sound=any(layout.has_sound for layout in layouts),
            subtitle_tracks=tracks,
            is_mixed=len(layouts) > 1,
        )


class Mp4Writer:
    """Writes cuts one after another. Each frame keeps its own length, whatever the rate."""

    def __init__(self, container: OutputContainer, layout: Layout) -> None:
        self._container, self.layout, quickly = container, layout, layout.for_preview
        self._filter = FrameFilter(layout.size, quickly=quickly, to_bt709=layout.is_mixed)
        self._ticks: deque[tuple[int, int]] = deque()
        self._durations: dict[int | None, int] = {}
        # On the present cut's clock: where the MP4 would start, and where it ends so far.
        self._zero_seconds = self._end_seconds = 0.0
        self._sound, self._samples = Soundtrack(), 0
        rate = Fraction(min(max(layout.frame_rate, 1), 240)).limit_denominator(1001)
        options = (_PREVIEW if quickly else _EXPORT) | {"g": str(round(2 * rate))}
        self._video = container.add_stream("libx264", rate, options)
        self._video.width, self._video.height = layout.size
        self._video.time_base = self._video.codec_context.time_base = _TICK
        self._video.codec_context.thread_type = "AUTO"
        self._audio = None
        if layout.has_sound:
            coder = {"aac_coder": "fast"} if quickly else {}
            self._audio = container.add_stream("aac", SAMPLE_RATE, coder, layout="stereo")
            self._audio.bit_rate = 128_000 if quickly else 192_000
        self._subtitles = {
            name: SubtitleTrack(container, name) for name in sorted(layout.subtitle_tracks)
        }

    def start_cut(self, seconds: float, sound: Soundtrack, cues: Sequence[Cue]) -> None:
        """Takes the time of its first picture, on the clock that its sound and cues share."""
        self._zero_seconds += seconds - self._end_seconds
        # By the samples so far, so that rounding does not add up from cut to cut.
        sound.zero_seconds = self._zero_seconds + self._samples / SAMPLE_RATE
        self._sound, self._end_seconds = sound, seconds
        for name, track in self._subtitles.items():
            track.start_cut((c for c in cues if c.track == name), seconds, self._zero_seconds)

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
            for track in self._subtitles.values():
                track.write_until(picture.seconds, is_end=False)

    def end_cut(self) -> None:
        self._encode(self._filter.finish())
        self._write_sound(self._end_seconds, is_end=True)
        for track in self._subtitles.values():
            track.write_until(self._end_seconds, is_end=True)

    def finish(self) -> None:
        self._mux_video(None)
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
            frame.pts, self._samples = self._samples, self._samples + frame.samples
            if self._audio:
                self._container.mux(self._audio.encode(frame))
