"""Tells the user what became of the channels and air times of a batch's files."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from shotsift.core.airings import Airing
from shotsift.core.records import shown_place
from shotsift.ingest.names import Names, Reading
from shotsift.segmenter.planning import Job
from shotsift.v1.records_pb2 import Source

Report = Callable[[str], None]


class Notes:
    """Every correction is told. Of any other kind of note, only the first is, and then a count."""

    def __init__(self, names: Names, note: Report, warn: Report) -> None:
        self._names = names
        self._note = note
        self._warn = warn
        self._counts = Counter[tuple[Report, str]]()

    def warn(self, path: Path, problem: str) -> None:
        gist = problem.partition(";")[0]
        self._tell(self._warn, f"files with the warning '{gist}'", f"{path}: {problem}")

    def about(self, job: Job, reading: Reading) -> None:
        choice, new = job.choice, job.choice.airing
        before = choice.previous or choice.source
        old = Airing.of(before) if before else Airing()
        if job.repeats:
            text = f"{job.path}: another airing of {self._described(job.repeats, job)}"
            self._tell(self._note, "files that are another airing of known content", text)
        elif changes := self._corrections(old, new):
            self._note(f"{job.path}: {'; '.join(changes)}")
        if choice.source and choice.previous and choice.source is not choice.previous:
            self._note(f"{job.path}: it is now one airing with {shown_place(choice.source)}")
        if before and new.channel and not old.channel:
            text = f"{job.path}: channel set to {new.channel}"
            self._tell(self._note, "indexed files that were given a channel", text)
        if new.aired_at and not old.aired_at:
            self._dated(job.path, new.aired_at, reading, is_indexed=before is not None)
        if reading.problem and (job.moved or not job.is_cut or self._names.pattern):
            self.warn(job.path, reading.problem)
        if job.replaces and job.replaces.HasField("aired_at") and not new.aired_at:
            self.warn(job.path, "it has changed, so give its --aired-at again if that still holds")

    def close(self) -> None:
        for (report, what), count in self._counts.items():
            if count > 1:
                report(f"{what}: {count:,}")

    def _tell(self, report: Report, what: str, text: str) -> None:
        self._counts[report, what] += 1
        if self._counts[report, what] == 1:
            report(text)

    def _dated(self, path: Path, time: datetime, reading: Reading, *, is_indexed: bool) -> None:
        shown = self._names.shown(time)
        if reading.aired_at == time:
            text = f"{path}: air time {shown}, taken from its name"
            if not (self._names.pattern or self._names.zone):
                text += " (see --name-zone and --name-pattern)"
            self._tell(self._note, "files whose air time was taken from their names", text)
        elif is_indexed:
            self._note(f"{path}: air time set to {shown}")

    def _corrections(self, old: Airing, new: Airing) -> list[str]:
        changes, shown = [], self._names.shown
        if old.channel and old.channel != new.channel:
            changes.append(f"channel corrected from {old.channel} to {new.channel}")
        if old.aired_at and new.aired_at and old.aired_at != new.aired_at:
            changes.append(
                f"air time corrected from {shown(old.aired_at)} to {shown(new.aired_at)}"
            )
        return changes

    def _described(self, other: Source, job: Job) -> str:
        here, airing = job.source.locations[0].path, Airing.of(other)
        place = shown_place(Source(locations=[at for at in other.locations if at.path != here]))
        channel = f" on {airing.channel}" if airing.channel else ""
        time = f" at {self._names.shown(airing.aired_at)}" if airing.aired_at else ""
        return f"{place}, which stays{channel}{time}"
