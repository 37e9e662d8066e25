"""Follows a batch of files through the pipeline."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from shotsift.core.records import TEXT_EXTRACTORS, Kind, is_from_text_extractor
from shotsift.ingest.text_jobs import TextJob
from shotsift.segmenter.planning import Job
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Shot, Source


class Listener(Protocol):
    """Hears of progress and problems. The services' threads call it."""

    def progress(self, done_seconds: float, total_seconds: float, path: Path) -> None: ...

    def text_progress(self, done_seconds: float, total_seconds: float) -> None:
        """Is called once the pictures are done. Each kind of text counts a second once."""

    def finished(self, path: Path, outcome: str) -> None: ...

    def note(self, message: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def fail(self, message: str) -> None: ...


@dataclass
class _FileProgress:
    job: Job
    seconds: float
    shots: int = 0


class BatchProgress:
    """Counts seconds of video as they are stored, leaving out what was already indexed."""

    def __init__(self, listener: Listener, durations: Mapping[Path, float]) -> None:
        self._listener = listener
        self._durations = durations
        self._lock = threading.Lock()
        self._files: dict[tuple[str, bytes], _FileProgress] = {}
        self._done = 0.0
        self._total = sum(durations.values())
        # By source id: each file that gets text, and how many shots have got each kind.
        self._texts: dict[str, tuple[Path, Counter[Kind]]] = {}
        self._text_done = self._text_total = 0.0

    def queue_text(self, job: TextJob) -> None:
        with self._lock:
            if job.path in self._durations:
                _, counts = self._texts.setdefault(job.source.source_id, (job.path, Counter()))
                counts.setdefault(job.kind, 0)
                self._text_total += job.seconds

    @property
    def has_stored_text(self) -> bool:
        return self._text_done > 0

    def report_text(self) -> None:
        for path, counts in self._texts.values():
            parts = (
                f"{_name(kind)} in {_shots(count)}"
                for kind, count in sorted(counts.items())
                if count
            )
            if found := " and ".join(parts):
                self._listener.finished(path, f"found {found}")

    def start(self, job: Job) -> None:
        resumed = job.stored[-1].end_seconds if job.stored and not job.to_rescore else 0.0
        skipped = self._durations[job.path] if job.is_cut and not job.to_rescore else resumed
        with self._lock:
            self._files[_key(job.source)] = _FileProgress(job, skipped)
            self._total -= min(skipped, self._durations[job.path])
            self._listener.progress(self._done, self._total, job.path)

    def give_up(self, path: Path) -> None:
        with self._lock:
            self._total = max(self._done, self._total - self._durations[path])

    def stored(self, messages: Sequence[ShotScores], removed: Set[str]) -> None:
        """Counts the stored shots. It reports once, as a burst would spoil the time estimate."""
        with self._lock:
            latest, outcomes = None, []
            for message in messages:
                if is_from_text_extractor(message.shot):
                    self._count_text(message.shot)
                    continue
                file = self._files.get(_key(message.source))
                if file is None or message.source.has_no_sound:
                    continue
                latest, is_shot = file.job.path, message.HasField("shot")
                duration = self._durations[latest]
                reached = min(message.shot.end_seconds, duration) if is_shot else duration
                self._done += max(0.0, reached - file.seconds)
                file.seconds = max(file.seconds, reached)
                file.shots += is_shot
                if not is_shot:
                    del self._files[_key(message.source)]
                    if message.source.source_id in removed:
                        self._listener.fail(f"{latest}: it was removed while it was being indexed")
                    else:
                        _, coming = self._texts.get(message.source.source_id, (latest, ()))
                        outcomes.append((latest, _outcome(file, sorted(coming))))
            if latest:
                self._listener.progress(min(self._done, self._total), self._total, latest)
            elif not self._files and self._text_done < self._text_total:
                self._listener.text_progress(self._text_done, self._text_total)
            for path, outcome in outcomes:
                self._listener.finished(path, outcome)

    def _count_text(self, shot: Shot) -> None:
        if shot.source_id in self._texts:
            self._texts[shot.source_id][1][shot.text_kinds[0]] += bool(shot.captions)
            self._text_done += shot.end_seconds - shot.start_seconds


def _name(kind: Kind) -> str:
    return TEXT_EXTRACTORS[kind].replace("-", " ")


def _shots(count: int) -> str:
    return f"{count:,} shot{'' if count == 1 else 's'}"


def _key(source: Source) -> tuple[str, bytes]:
    return source.source_id, source.locations[0].path if source.locations else b""


def _outcome(file: _FileProgress, coming: Sequence[Kind]) -> str:
    shots = _shots(file.shots)
    shots += f" of programme {file.job.source.programme}" if file.job.source.programme else ""
    if file.job.is_cut and file.shots:
        return f"missing scores or captions added to {shots}"
    if file.job.is_cut:
        linked = "; linked to this path" if file.job.moved else ""
        linked = "; added as another airing" if file.job.repeats else linked
        adding = f"; adding {' and '.join(map(_name, coming))}" if coming else ""
        return f"already indexed{linked}{adding}"
    return f"resumed; {shots} more" if file.job.stored else shots
