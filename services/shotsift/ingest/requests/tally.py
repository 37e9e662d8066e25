"""Counts how far the files of one request have got."""

import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from shotsift.core.allowed_folders import shown_path
from shotsift.core.secrets import without_secrets
from shotsift.index.view import PlanningView
from shotsift.media.files import stated_duration
from shotsift.segmenter.planning import Job
from shotsift.v1.intake_pb2 import Intake
from shotsift.v1.records_pb2 import Shot

_MESSAGES_KEPT, _MESSAGE_CHARACTERS = 10, 500


class Tally:
    """The thread that reads the files writes it, and any other may read it."""

    def __init__(self) -> None:
        self.failures = 0
        self._lock = threading.Lock()
        self._problems = deque[str](maxlen=_MESSAGES_KEPT)
        self._notes = deque[str](maxlen=_MESSAGES_KEPT)
        self._files = 0
        # The batch in hand: each file's place among all the files, and the one being read.
        self._places: dict[Path, int] = {}
        self._job: Job | None = None
        self._seconds = self._seconds_read = 0.0
        # By source id: when it was seen, and the number of the last shot that was sent, or 0.
        self._unstored: dict[str, tuple[int, int]] = {}
        self._stored: dict[str, int] = {}

    def begin(self, paths: Sequence[Path]) -> None:
        with self._lock:
            self._places = {path: at for at, path in enumerate(paths, self._files)}
            self._files += len(paths)

    def start(self, job: Job) -> None:
        seconds = 0.0 if job.is_cut else stated_duration(job.path)
        with self._lock:
            self._job, self._seconds, self._seconds_read = job, seconds, 0.0
            self._unstored.setdefault(job.source.source_id, (job.source.seen_micros, 0))

    def count(self, shot: Shot) -> None:
        with self._lock:
            self._seconds_read = shot.end_seconds
            self._unstored[shot.source_id] = self._unstored[shot.source_id][0], shot.number

    def give_up(self, path: Path | None = None) -> None:
        """Waits no longer for the file, which by default is the one in hand."""
        with self._lock:
            if self._job and path in (None, self._job.path):
                self._unstored.pop(self._job.source.source_id, None)

    def end(self) -> None:
        with self._lock:
            self._job, self._places = None, {}

    def note(self, message: str) -> None:
        with self._lock:
            self._notes.append(_shown(message))

    def fail(self, message: str) -> None:
        with self._lock:
            self.failures += 1
            self._problems.append(_shown(message))

    def is_stored(self, snapshot: PlanningView) -> bool:
        """Says whether the index has the whole of every file, leaving out any that was removed."""
        with self._lock:
            in_hand = self._job.source.source_id if self._job else ""
            for source_id, (seen_micros, _) in [*self._unstored.items()]:
                source = snapshot.sources.get(source_id)
                is_removed = snapshot.removed.get(source_id, -1) >= seen_micros
                is_whole = is_removed or (source and snapshot.is_complete(source))
                if is_whole and source_id != in_hand:
                    del self._unstored[source_id]
                    self._stored[source_id] = snapshot.shots_by_source[source_id]
            return not self._unstored

    def has_shots_on_the_way(self, snapshot: PlanningView) -> bool:
        with self._lock:
            last_shots = ((i, number) for i, (_, number) in self._unstored.items() if number)
            return not all(map(snapshot.locate, last_shots))

    def describe(self, intake: Intake, snapshot: PlanningView, otherwise: str) -> None:
        """Fills in the progress. `otherwise` is the activity while no file is being read."""
        with self._lock:
            unstored = {i: snapshot.shots_by_source[i] for i in self._unstored}
            intake.shots = sum((self._stored | unstored).values())
            intake.files, intake.failures = self._files, self.failures
            intake.problems[:], intake.notes[:] = self._problems, self._notes
            done, intake.activity = float(self._files - len(self._places)), otherwise
            if self._job:
                share = min(self._seconds_read / self._seconds, 1) if self._seconds else 0
                done = self._places[self._job.path] + share
                intake.activity = f"reading {shown_path(Path(self._job.path.name))}"
            intake.progress = done / max(self._files, 1)


def _shown(message: str) -> str:
    text = without_secrets(message).encode(errors="backslashreplace").decode()
    half = _MESSAGE_CHARACTERS // 2  # The cause comes last.
    return text if len(text) <= _MESSAGE_CHARACTERS else f"{text[:half]}…{text[-half:]}"
