"""Takes files through their passes for speech and screen text, behind their pictures."""

import os
import queue
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import SegmenterSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, StoppedError
from shotsift.core.records import Kind
from shotsift.index.records import CAPTIONS, TEXT_LAYERS
from shotsift.index.view import PlanningView
from shotsift.ingest.text_jobs import TextJob, send_excerpts
from shotsift.segmenter.excerpts import bare_shot, send_excerpt
from shotsift.segmenter.file_text import captioned
from shotsift.segmenter.planning import Job
from shotsift.segmenter.screen_spool import ScreenSpool, spool_if_room
from shotsift.segmenter.sound import LONGEST_SHOT_SECONDS
from shotsift.storage.checksums import DamagedFileError
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames, ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Source
from shotsift.v1.storage_pb2 import Text


@dataclass
class TextPasses:
    """Each kind has a queue and a thread, so that neither holds back the other or the pictures."""

    settings: SegmenterSettings
    outputs: Mapping[Kind, SharedProducer]
    snapshot: Callable[[], PlanningView]
    cores: CoreBudget
    warn: Callable[[str], None]
    on_queued: Callable[[TextJob], None] = lambda job: None
    # Says whether the extractor can work in a language. If it cannot, files are not read for it.
    is_available: Callable[[Kind, str], bool] = lambda kind, language: True

    def __post_init__(self) -> None:
        self._queues = {kind: queue.SimpleQueue[TextJob | None]() for kind in self.outputs}
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (lives with this object)
        self._unfinished: dict[threading.Event, int] = {}
        self._changed = threading.Condition()

    def screen_spool(self) -> ScreenSpool | None:
        """Gives a spool to fill while a file is cut, if its screens will be read."""
        is_read = TEXT_KIND_SCREEN in self.outputs and self.is_available(TEXT_KIND_SCREEN, "")
        return spool_if_room() if is_read else None

    def add(
        self,
        job: Job,
        sent: Sequence[ShotFrames],
        stopping: threading.Event,
        screens: ScreenSpool | None,
    ) -> None:
        """Queues what a file lacks. `sent` are the shots that were just cut, without frames."""
        snapshot = self.snapshot()
        stored = job.stored_as or Source()
        kinds = [
            kind
            for kind in self.outputs
            if not (kind == TEXT_KIND_SPEECH and stored.has_no_sound)
            and snapshot.shots_with_text(TEXT_LAYERS[kind], stored.source_id)
            < max(stored.total_shots, job.source.total_shots)
        ]
        if not kinds:
            return
        known = _stored_shots(snapshot, job)
        known |= {m.shot.number: (m, known.get(m.shot.number, (m, set()))[1]) for m in sent}
        for kind in kinds:
            wanted = {n for n, (_, layers) in known.items() if TEXT_LAYERS[kind] not in layers}
            if is_speech := kind == TEXT_KIND_SPEECH:
                wanted = self._to_transcribe(
                    job.path, {n: m for n, (m, _) in known.items()}, wanted
                )
            if shots := [bare_shot(known[number][0]) for number in sorted(wanted)]:
                self._queue(job, kind, shots, stopping, None if is_speech else screens)

    def run(self, kind: Kind) -> None:
        """Works through one kind's queue until `close`."""
        while job := self._queues[kind].get():
            try:
                with suppress(StoppedError):
                    job.context.run(self._read, job)
            except BadInputError as error:
                self.warn(f"{error}; some of its text is left out")
            finally:
                if job.screens:
                    job.screens.close()
                with self._changed:
                    self._unfinished[job.stopping] -= 1
                    if not self._unfinished[job.stopping]:
                        del self._unfinished[job.stopping]
                    if not self._unfinished:
                        self._spool.truncate(0)
                    self._changed.notify_all()

    def wait(self, stopping: threading.Event) -> None:
        """Returns once the files that were added with this event are sent, or raises on a stop."""
        with self._changed:
            while stopping in self._unfinished and not stopping.is_set():
                self._changed.wait(0.1)
        if stopping.is_set():
            raise StoppedError

    def close(self) -> None:
        for waiting in self._queues.values():
            waiting.put(None)

    def _to_transcribe(
        self, path: Path, known: Mapping[int, ShotFrames], lacking: set[int]
    ) -> set[int]:
        shots = [message.shot for message in known.values()]
        wanted = lacking - captioned(shots) if self.settings.speech == "auto" else lacking
        long = {s.number for s in shots if s.end_seconds - s.start_seconds > LONGEST_SHOT_SECONDS}
        if count := len(wanted & long):
            self.warn(
                f"{path}: shots that are not transcribed, as they last over "
                f"{LONGEST_SHOT_SECONDS} s: {count:,}"
            )
        return wanted - long

    def _queue(
        self,
        job: Job,
        kind: Kind,
        shots: Sequence[ShotScores],
        stopping: threading.Event,
        screens: ScreenSpool | None,
    ) -> None:
        language = (
            self.settings.language_of(job.choice.airing.channel) if kind == TEXT_KIND_SPEECH else ""
        )
        seconds = sum(each.shot.end_seconds - each.shot.start_seconds for each in shots)
        packed = Excerpt(shots=shots, language=language).SerializeToString()
        with self._changed:
            start = self._spool.seek(0, os.SEEK_END)
            self._spool.write(packed)
            self._unfinished[stopping] = self._unfinished.get(stopping, 0) + 1
        spooled = range(start, start + len(packed))
        queued = TextJob(job.path, job.source, kind, seconds, stopping, spooled, screens)
        self.on_queued(queued)
        self._queues[kind].put(queued)

    def _read(self, job: TextJob) -> None:
        def check() -> None:
            if job.stopping.is_set() or not self.is_available(job.kind, spooled.language):
                raise StoppedError

        with self._changed:
            self._spool.seek(job.spooled.start)
            spooled = Excerpt.FromString(self._spool.read(len(job.spooled)))
        check()
        output = self.outputs[job.kind].until(job.stopping)
        send = partial(send_excerpt, output)
        send_excerpts(job, spooled, send, check, self.cores, self.settings.hardware_decoding)
        output.flush()


def _stored_shots(snapshot: PlanningView, job: Job) -> dict[int, tuple[ShotFrames, set[str]]]:
    """Gives each stored shot of the file with its captions, and the names of its layers."""
    shots = {}
    # A segmenter that has no access to the segments has sent every shot.
    with suppress(DamagedFileError):
        for shot, layers in snapshot.shots_of((job.stored_as or job.source).source_id):
            message = ShotFrames(shot=shot)
            message.shot.ClearField("stored_micros")
            message.shot.source_id = job.source.source_id
            if CAPTIONS in layers and (place := snapshot.locate((shot.source_id, shot.number))):
                message.shot.text_kinds[:] = [TEXT_KIND_CAPTIONS]
                text = Text.FromString(place[0].message(CAPTIONS, place[1]) or b"")
                message.shot.captions.extend(text.captions)
            shots[shot.number] = message, layers
    return shots
