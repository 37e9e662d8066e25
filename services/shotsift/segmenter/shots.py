"""Groups a stream of frames into shots, holding a bounded number of frames."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from shotsift.core.limits import MAX_FRAMES_PER_SHOT
from shotsift.media.frame import Frame
from shotsift.segmenter.boundaries import HISTORY_SECONDS, LOOKAHEAD_SECONDS, BoundaryDetector
from shotsift.segmenter.sampling import RegularSampler
from shotsift.segmenter.spans import Span

# Times are rounded to microseconds.
_SLACK_SECONDS = 1e-5


@dataclass(frozen=True)
class SampledShot:
    span: Span
    frames: Sequence[Frame]
    after_gap: bool = False


def history_start(resume_seconds: float) -> float:
    """Returns where decoding must start for detection to resume as if it had never stopped."""
    return max(0.0, resume_seconds - HISTORY_SECONDS)


def detect_shots(
    frames: Iterable[Frame],
    id_prefix: str = "",
    *,
    max_seconds: float = math.inf,
    resume_seconds: float = 0.0,
    first_number: int = 1,
    splits: Callable[[float, Frame], bool] = lambda start_seconds, frame: False,
    on_frame: Callable[[Frame, bool], None] = lambda frame, starts_shot: None,
) -> Iterator[SampledShot]:
    """`splits` may end a shot before a frame that is no boundary.

    `on_frame` is given each frame of a shot, once the shot before has been yielded.
    """
    sampler: RegularSampler[Frame] = RegularSampler(MAX_FRAMES_PER_SHOT)
    number = first_number
    start: float | None = None
    end, after_gap = 0.0, False

    def finished(start: float) -> SampledShot:
        shot_id = f"{id_prefix}-{round(start * 1000)}"
        return SampledShot(Span(number, start, round(end, 6), shot_id), sampler.take(), after_gap)

    for frame, at_boundary in _mark_boundaries(frames):
        if frame.seconds < resume_seconds - _SLACK_SECONDS:
            continue
        if start is None:
            start = frame.seconds
        elif (
            at_boundary
            or frame.seconds - start >= max_seconds - _SLACK_SECONDS
            or splits(start, frame)
        ):
            end = min(end, frame.seconds) if frame.after_gap else frame.seconds
            yield finished(start)
            sampler, number, start = RegularSampler(MAX_FRAMES_PER_SHOT), number + 1, frame.seconds
            after_gap = frame.after_gap
        sampler.add(frame)
        on_frame(frame, frame.seconds == start)
        end = frame.end_seconds
    if start is not None:
        yield finished(start)


def _mark_boundaries(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yields each frame with whether it starts a shot, once the detector has decided that."""
    detector = BoundaryDetector()
    waiting: deque[Frame] = deque()
    boundaries: set[float] = set()

    def release(before_seconds: float) -> Iterator[tuple[Frame, bool]]:
        while waiting and waiting[0].seconds < before_seconds:
            frame = waiting.popleft()
            yield frame, frame.after_gap or frame.seconds in boundaries
            boundaries.discard(frame.seconds)

    for frame in frames:
        if frame.after_gap:
            boundaries.update(detector.finish())
            yield from release(math.inf)
            detector = BoundaryDetector()
        waiting.append(frame)
        boundaries.update(detector.push(frame.sketch, frame.seconds))
        yield from release(frame.seconds - LOOKAHEAD_SECONDS - _SLACK_SECONDS)
    boundaries.update(detector.finish())
    yield from release(math.inf)


def fill_spans(
    frames: Iterable[Frame], spans: Iterable[Span], frame_seconds: float
) -> Iterator[SampledShot]:
    """Samples given shots, which may overlap. One that holds no frame is left out."""
    coming = deque(spans)
    current: list[tuple[Span, RegularSampler[Frame]]] = []
    for frame in frames:
        # Lists round their times, so a frame goes by its middle.
        middle = min(frame.seconds + frame_seconds, frame.end_seconds) / 2 + frame.seconds / 2
        yield from (SampledShot(s, taken.take()) for s, taken in current if s.end_seconds <= middle)
        current = [(span, taken) for span, taken in current if span.end_seconds > middle]
        while coming and coming[0].start_seconds <= middle:
            if (span := coming.popleft()).end_seconds > middle:
                current.append((span, RegularSampler(MAX_FRAMES_PER_SHOT)))
        if not coming and not current:
            return
        for _, taken in current:
            taken.add(frame)
    yield from (SampledShot(span, taken.take()) for span, taken in current)
