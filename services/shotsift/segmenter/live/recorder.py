"""Turns one channel's connections into sources and shots that have their air times.

A source is an unbroken run of air time. So every gap, whatever its cause, is the hole between
two sources, and the index itself accounts for every second.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from shotsift.core.errors import BadInputError
from shotsift.core.records import TEXT_EXTRACTORS, Kind
from shotsift.media.frame import Frame
from shotsift.media.hls import HlsReader
from shotsift.media.timeline import LONGEST_OUTAGE_SECONDS, shortest_step
from shotsift.media.video import Video
from shotsift.runtime import metrics
from shotsift.segmenter.live.clock import ChannelClock
from shotsift.segmenter.live.footage_writer import FootageWriter
from shotsift.segmenter.live.late_captions import LateCaptions
from shotsift.segmenter.live.resuming import source_id
from shotsift.segmenter.live.send_queue import QueuedExcerpt, QueuedShot, SendQueue
from shotsift.segmenter.live.text import LiveText, TextOutputs
from shotsift.segmenter.messages import Sampling, shot_message
from shotsift.segmenter.shots import SampledShot, detect_shots
from shotsift.segmenter.spans import Span
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH, Source
from shotsift.v1.storage_pb2 import Progress

# A source ends after this long, since retention removes only whole sources.
_SOURCE_SECONDS = 3600
# A server may start a connection with this much that it has already sent.
_REPLAY_SECONDS = 30
_AHEAD_SECONDS = 2
_SLACK_SECONDS = 0.002


@dataclass
class _OpenSource:
    source: Source
    first_seconds: float
    shots: int = 0


class Recorder:
    def __init__(
        self,
        lease: str,
        channel: str,
        address: str,
        progress: Progress,
        send_queue: SendQueue,
        sampling: Sampling,
        footage: FootageWriter,
        text: TextOutputs,
        warn: Callable[[str], None],
    ) -> None:
        self.channel = channel
        self.progress = progress
        self.clock = ChannelClock(channel, progress, warn)
        self.shed_shots = 0
        self.last_frame_at = time.monotonic()
        self.is_on_air = False
        # Set once another segmenter may have taken the channel over.
        self.is_abandoned = False
        # Why the next source does not follow on the last.
        self.gap_reason = "no segmenter was reading it"
        self._lease, self._address = lease, address
        self._send_queue = send_queue
        metrics.SHED_SHOTS.labels(channel)
        self._sampling = sampling
        self.footage, self._text, self._warn = footage, text, warn
        self._has_shed: set[Kind] = set()

    @property
    def needs_sound(self) -> bool:
        return self.footage.records or TEXT_KIND_SPEECH in self._text.queues

    def record(
        self,
        video: Video,
        is_stopping: Callable[[], bool],
        hls: HlsReader | None,
        *,
        may_replay: bool,
    ) -> None:
        """Reads until the connection ends. The cause is raised after the last shot is queued."""
        arrivals, packet_buffer = _Arrivals(self, video), self.footage.packet_buffer(video)
        due = -math.inf

        def can_wait() -> bool:
            """A feed that is ahead of the clock, such as a piped file, loses nothing by waiting."""
            return time.monotonic() < due and not is_stopping()

        text = LiveText(video, self._text, self.channel, partial(self._queue_excerpt, can_wait))
        captions = LateCaptions(video, hls, partial(self._queue_captions, text))
        frames = captions.watch(arrivals.frames())
        first = next(frames, None)
        self._follow_clock(video)
        origin = self._known_origin(video, may_replay) if first else None
        frames = itertools.chain([first] if first else [], frames)
        if origin is not None:
            resume = self.progress.aired_until - origin
            frames = (f for f in frames if (f.seconds + f.end_seconds) / 2 > resume)
        current, started = None, time.monotonic()

        longest = self._sampling.max_shot_seconds
        for shot in detect_shots(frames, max_seconds=longest, splits=text.splits):
            span = shot.span
            if (step := self._follow_clock(video)) and origin is not None:
                origin, current = origin + step, None
            if origin is None:
                origin = arrivals.origin_at(span.start_seconds)
            elif shot.after_gap and video.aired_seconds is None and not self._is_ahead():
                # A hole in the timestamps holds unless it leads into the future. A new clock
                # has none, and only the time of day tells how long it took.
                is_hole = origin + span.start_seconds - self.progress.aired_until > _SLACK_SECONDS
                origin = (min if is_hole else max)(origin, arrivals.origin_at(span.start_seconds))
            origin = max(origin, self.progress.aired_until - span.start_seconds)
            if shot.after_gap and current:
                self.gap_reason = "the feed had a hole"
            if current is None or not self._continues(current, origin, span):
                current = self._new_source(origin, span)
                current.source.late_text.extend(text.kinds)

            due = started + span.end_seconds
            self.progress.aired_until = origin + span.end_seconds
            self.progress.clock_first = video.origin_seconds or 0.0
            self.progress.clock_until = self.progress.clock_first + span.end_seconds
            self.progress.key_frames[:] = video.key_frames
            if self.is_abandoned:
                break
            queued = self._queued_shot(current, shot)
            is_late = not captions.attach(queued.shot.shot, current.first_seconds)
            if is_late and TEXT_KIND_CAPTIONS not in current.source.late_text:
                current.source.late_text.append(TEXT_KIND_CAPTIONS)
                queued.shot.source.late_text.append(TEXT_KIND_CAPTIONS)
            if self._send_queue.put(queued, can_wait):
                if is_late:
                    captions.wait_for(current.source, queued.shot, current.first_seconds)
                self.footage.keep(queued.shot, packet_buffer, current.first_seconds)
                text.add(queued.shot, current.first_seconds, has_late_captions=is_late)
            else:
                text.pass_over(span.end_seconds)
                self.shed_shots += 1
                metrics.SHED_SHOTS.labels(self.channel).inc()
                self.gap_reason, current = "shots were shed, as extraction fell behind", None
            self.last_frame_at = time.monotonic()
        captions.release(math.inf)
        text.finish()
        self.is_on_air = False
        if arrivals.error:
            raise arrivals.error

    def _queue_excerpt(self, can_wait: Callable[[], bool], kind: Kind, excerpt: Excerpt) -> None:
        queue, name = self._text.queues[kind], TEXT_EXTRACTORS[kind]
        if self.is_abandoned:
            return
        if queue.reserve(excerpt, can_wait):
            self._send_queue.follow(QueuedExcerpt(self._lease, excerpt, queue))
        else:
            metrics.TEXT_LEFT_OUT.labels(name, "shed").inc(len(excerpt.shots))
            if kind not in self._has_shed:
                self._warn(
                    f"{self.channel}: the {name} extractor is behind, so some shots go without"
                )
                self._has_shed.add(kind)

    def _queue_captions(self, text: LiveText, message: ShotFrames) -> None:
        text.note_captions(message.shot)
        if not self.is_abandoned:
            self._send_queue.put(QueuedShot(self._lease, self.channel, b"", message), lambda: False)

    def _follow_clock(self, video: Video) -> float:
        """Returns how far this machine's clock has been set, if it is what dates the video."""
        step = self.clock.read() if video.aired_seconds is None else 0
        if step:
            self.clock.move(step, "the segmenter's clock")
        return step

    def _known_origin(self, video: Video, may_replay: bool) -> float | None:
        """Returns when the first frame was on air, if the feed says so or it was seen before."""
        if video.aired_seconds is not None:
            return video.aired_seconds
        before, first = self.progress, video.origin_seconds or 0.0
        step = shortest_step(first - before.clock_until)
        is_replay = (
            may_replay
            and video.first_key_frame in before.key_frames
            and (
                # An encoder that starts again goes back to where its clock began.
                -min(_REPLAY_SECONDS, before.clock_until - before.clock_first - 1) < step < 0
            )
        )
        follows_on = self._is_ahead() and 0 <= step < LONGEST_OUTAGE_SECONDS
        return before.aired_until + step if is_replay or follows_on else None

    def _is_ahead(self) -> bool:
        """Returns whether the feed runs ahead of the time of day, which then cannot date it."""
        return self.progress.aired_until > time.time() + _AHEAD_SECONDS

    def _continues(self, current: _OpenSource, origin: float, span: Span) -> bool:
        follows = abs(origin + span.start_seconds - self.progress.aired_until) < _SLACK_SECONDS
        return follows and span.start_seconds - current.first_seconds < _SOURCE_SECONDS

    def _new_source(self, origin: float, span: Span) -> _OpenSource:
        # The clock makes the number new even if the stored one was lost.
        self.progress.connection = max(self.progress.connection + 1, time.time_ns() // 10**6)
        source = Source(
            source_id=source_id(self.channel, self.progress.connection),
            channel=self.channel,
            address=self._address,
            gap_reason=self.clock.take_reason() or self.gap_reason,
        )
        source.aired_at.FromMicroseconds(round((origin + span.start_seconds) * 1e6))
        return _OpenSource(source, span.start_seconds)

    def _queued_shot(self, current: _OpenSource, shot: SampledShot) -> QueuedShot:
        source, span, zero = current.source, shot.span, current.first_seconds
        start, end = round(span.start_seconds - zero, 6), round(span.end_seconds - zero, 6)
        current.shots += 1
        source.duration_seconds, source.seen_micros = end, time.time_ns() // 1000
        own = Span(current.shots, start, end, f"{source.source_id}-{round(start * 1000)}")
        message = shot_message(source, replace(shot, span=own), self._sampling, zero)
        return QueuedShot(self._lease, self.channel, self.progress.SerializeToString(), message)


class _Arrivals:
    """Notes when frames come, and ends them quietly so that the last shot is not lost."""

    def __init__(self, recorder: Recorder, video: Video) -> None:
        self.error: BadInputError | None = None
        self._recorder, self._video = recorder, video
        # For each run of frames with no gap: its start, and the latest that time 0 was on air.
        # That is on the monotonic clock, since the time of day may be set meanwhile.
        self._runs: list[list[float]] = []

    def frames(self) -> Iterator[Frame]:
        try:
            for frame in self._video.frames():
                if frame.after_gap or not self._runs:
                    self._runs.append([frame.seconds, math.inf])
                self._runs[-1][1] = min(self._runs[-1][1], time.monotonic() - frame.end_seconds)
                self._recorder.is_on_air = True
                yield frame
                self._recorder.last_frame_at = time.monotonic()
        except BadInputError as error:
            self.error = error

    def origin_at(self, seconds: float) -> float:
        """Returns the air time of time 0, going by the least delayed frame around `seconds`."""
        while len(self._runs) > 1 and self._runs[1][0] <= seconds:
            del self._runs[0]
        return self._recorder.clock.time_of_day(self._runs[0][1])
