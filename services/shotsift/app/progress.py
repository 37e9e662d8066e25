"""Follows a batch of files through the pipeline."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from shotsift.segmenter.planning import Job
from shotsift.v1.pipeline_pb2 import ShotScores


class Listener(Protocol):
    """Is called from the services' threads."""

    def progress(self, done_seconds: float, total_seconds: float, path: Path) -> None: ...

    def finished(self, path: Path, outcome: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def fail(self, message: str) -> None: ...


@dataclass
class _Underway:
    job: Job
    seconds: float
    shots: int = 0


class BatchProgress:
    """Counts seconds of video as they are stored. What needs no work leaves the total."""

    def __init__(self, listener: Listener, durations: Mapping[Path, float]) -> None:
        self._listener = listener
        self._durations = durations
        self._lock = threading.Lock()
        self._underway: dict[bytes, _Underway] = {}
        self._done = 0.0
        self._total = sum(durations.values())

    def start(self, job: Job) -> None:
        resumed = job.stored[-1].end_seconds if job.stored and not job.to_rescore else 0.0
        skipped = self._durations[job.path] if job.is_cut and not job.to_rescore else resumed
        with self._lock:
            self._underway[job.source.locations[0].path] = _Underway(job, skipped)
            self._total -= min(skipped, self._durations[job.path])
            self._listener.progress(self._done, self._total, job.path)

    def give_up(self, path: Path) -> None:
        with self._lock:
            self._total -= self._durations[path]

    def stored(self, messages: Sequence[ShotScores]) -> None:
        with self._lock:
            for message in messages:
                place = message.source.locations[0].path
                file = self._underway[place]
                duration = self._durations[file.job.path]
                is_shot = message.HasField("shot")
                reached = min(message.shot.end_seconds, duration) if is_shot else duration
                self._done += max(0.0, reached - file.seconds)
                file.seconds = max(file.seconds, reached)
                file.shots += is_shot
                self._listener.progress(self._done, self._total, file.job.path)
                if not is_shot:
                    self._listener.finished(file.job.path, _outcome(self._underway.pop(place)))


def _outcome(file: _Underway) -> str:
    shots = f"{file.shots:,} shot{'' if file.shots == 1 else 's'}"
    if file.job.is_cut and file.shots:
        return f"new banks added to {shots}"
    if file.job.is_cut:
        return "already indexed; linked to this path" if file.job.moved else "already indexed"
    return f"resumed; {shots} more" if file.job.stored else shots
