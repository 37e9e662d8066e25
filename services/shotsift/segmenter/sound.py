"""Makes excerpts for the speech extractor: shots, with the utterances that overlap them."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from shotsift.footage.play.soundtrack import Soundtrack
from shotsift.media import opus
from shotsift.media.packets import TimedPacket
from shotsift.media.video import Video
from shotsift.models.spec import SAMPLE_RATE
from shotsift.segmenter.excerpts import excerpt_of
from shotsift.segmenter.utterances import MAX_UTTERANCE_SECONDS, Stretch, UtteranceCutter
from shotsift.v1.pipeline_pb2 import Excerpt, ShotScores, Utterance

# The sound of a longer shot would not fit in a message.
LONGEST_SHOT_SECONDS = 600
# Sound is heard in steps of this length, which cost far less than a step for each packet.
_STEP_SECONDS, _LIVE_STEP_SECONDS = 2, 0.1
_FRAMES_A_PUSH = 128
# A feed's sound is taken to be missing once it is this far behind the video. With HLS, it may be
# a whole segment late.
_LATEST_LIVE_SECONDS = 20
# After a jump, sound must run on for this long before its times are believed.
_STEADY_SECONDS = 1
_SHOTS_AN_EXCERPT = 64


@dataclass
class _Heard:
    stretch: Stretch

    @property
    def start_seconds(self) -> float:
        return self.stretch.start_seconds

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + len(self.stretch.samples) / SAMPLE_RATE

    @cached_property
    def sound(self) -> bytes:
        return opus.encode(self.stretch.samples)


@dataclass(frozen=True)
class _Waiting:
    """A shot, whose source begins at `zero_seconds` in the video."""

    message: ShotScores
    zero_seconds: float

    @property
    def start_seconds(self) -> float:
        return self.zero_seconds + self.message.shot.start_seconds

    @property
    def end_seconds(self) -> float:
        return self.zero_seconds + self.message.shot.end_seconds


class SoundExcerpts:
    """Listens to a video while it is read. A shot is sent once its last utterance has ended.

    A shot that has no sound, as opposed to silence, is left out, and its speech stays unknown.
    """

    def __init__(
        self, video: Video, language: str, send: Callable[[Excerpt], None], *, is_live: bool
    ) -> None:
        video.taps.append(self._hear)
        self._video, self._language, self._send, self._is_live = video, language, send, is_live
        self._soundtrack = Soundtrack(SAMPLE_RATE, "mono")
        self._gaps: deque[tuple[float, float]] = deque()
        self._soundtrack.on_gap = lambda start, end: self._gaps.append((start, end))
        self._cutter = UtteranceCutter(is_live=is_live)
        self._utterances: deque[_Heard] = deque()
        self._waiting: deque[_Waiting] = deque()
        # On the video's clock: how far sound has come and been decoded, and shots have been given.
        self._arrived = self._decoded = self._given = 0.0
        self._last_end = 0.0
        # On the packets' clock: the start of the latest run of sound, and its end.
        self._run_start = self._run_end = -math.inf

    @property
    def has_heard(self) -> bool:
        return self._run_end > -math.inf

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def add(self, message: ShotScores, zero_seconds: float = 0.0) -> None:
        """Takes a shot with its source. Shots come in order, and a file's before it is read."""
        self._waiting.append(waiting := _Waiting(message, zero_seconds))
        self._last_end = max(self._last_end, waiting.end_seconds)
        self.pass_over(waiting.end_seconds)

    def pass_over(self, seconds: float) -> None:
        """Says that no shot still to come starts before this."""
        self._given = seconds
        self._release(self._cutter.settled_seconds)

    def pauses(self) -> Iterable[float]:
        """Gives the ends of the utterances that a shot still to come may have."""
        return (utterance.end_seconds for utterance in self._utterances)

    def is_quiet_at(self, seconds: float) -> bool:
        return self._cutter.settled_seconds >= seconds

    def finish(self) -> None:
        self._decode(max(self._arrived, self._last_end), is_end=True)
        self._keep(self._cutter.finish())
        self._release(math.inf)

    def _hear(self, timed: TimedPacket) -> None:
        if timed.seconds is None:
            return
        if timed.is_sound:
            self._soundtrack.add(timed)
            if abs(timed.seconds - self._run_end) > _STEADY_SECONDS:
                self._run_start = timed.seconds
            self._run_end = timed.seconds + timed.duration_seconds
        if (origin := self._video.origin_seconds) is None:
            return
        self._soundtrack.zero_seconds = origin
        if timed.is_sound and timed.seconds >= self._run_start + _STEADY_SECONDS:
            self._arrived = max(self._arrived, self._run_end - origin)
        elif self._is_live and not timed.is_sound:
            self._arrived = max(self._arrived, timed.seconds - origin - _LATEST_LIVE_SECONDS)
        if self._arrived >= self._decoded + (
            _LIVE_STEP_SECONDS if self._is_live else _STEP_SECONDS
        ):
            self._decode(self._arrived, is_end=False)

    def _decode(self, seconds: float, *, is_end: bool) -> None:
        if not self._is_live:  # A damaged time stamp must not bring days of silence.
            seconds = min(seconds, self._last_end + 2 * MAX_UTTERANCE_SECONDS)
        self._decoded = seconds
        until = self._soundtrack.zero_seconds + seconds
        frames = self._soundtrack.frames_until(until, is_end=is_end)
        while parts := [frame.to_ndarray()[0] for frame in islice(frames, _FRAMES_A_PUSH)]:
            self._keep(self._cutter.push(np.concatenate(parts, dtype=np.float32)))
            self._release(self._cutter.settled_seconds)

    def _keep(self, stretches: Iterable[Stretch]) -> None:
        self._utterances += map(_Heard, stretches)

    def _release(self, settled_seconds: float) -> None:
        ready = []
        while self._waiting and self._waiting[0].end_seconds <= settled_seconds:
            ready.append(self._waiting.popleft())
        for _, shots in groupby(ready, lambda shot: shot.message.source.source_id):
            self._send_shots([shot for shot in shots if self._has_sound(shot)])
        needed = self._waiting[0].start_seconds if self._waiting else self._given
        while self._utterances and self._utterances[0].end_seconds <= needed:
            self._utterances.popleft()
        while self._gaps and self._gaps[0][1] <= needed:
            self._gaps.popleft()

    def _has_sound(self, shot: _Waiting) -> bool:
        start, end = shot.start_seconds, shot.end_seconds
        missing = sum(max(0.0, min(end, last) - max(start, first)) for first, last in self._gaps)
        return missing <= (end - start) / 2 or bool(self._during([shot]))

    def _during(self, shots: list[_Waiting]) -> list[_Heard]:
        return [
            heard
            for heard in self._utterances
            if any(
                heard.start_seconds < shot.end_seconds and shot.start_seconds < heard.end_seconds
                for shot in shots
            )
        ]

    def _send_shots(self, shots: list[_Waiting]) -> None:
        for at in range(0, len(shots), _SHOTS_AN_EXCERPT):
            some = shots[at : at + _SHOTS_AN_EXCERPT]
            excerpt = excerpt_of([shot.message for shot in some])
            excerpt.language, zero = self._language, some[0].zero_seconds
            excerpt.utterances.extend(
                Utterance(
                    start_seconds=heard.start_seconds - zero,
                    end_seconds=heard.end_seconds - zero,
                    sound=heard.sound,
                )
                for heard in self._during(some)
            )
            self._send(excerpt)
