"""Runs the segmenter, the extractor and the indexer in one process, over a batch of files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Protocol

from shotsift.app.progress import BatchProgress, Listener
from shotsift.app.settings import Settings
from shotsift.app.storage import open_index
from shotsift.bus.memory import MemoryTopic
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, StoppedError
from shotsift.core.records import bank_key
from shotsift.extractor.service import Extractor, Scorer
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.media.video import Video
from shotsift.runtime.crew import run_together
from shotsift.runtime.loop import consume
from shotsift.segmenter.planning import Job, every_shot_has, known_source, plan
from shotsift.segmenter.service import Sampling, Segmenter
from shotsift.segmenter.spans import ShotList
from shotsift.v1.pipeline_pb2 import ShotFrames, ShotScores
from shotsift.v1.records_pb2 import Bank

_QUEUED_SHOTS = 256
# Enough that no core idles for long at a batch's end, and few enough to stop promptly.
_BATCH_SHOTS_PER_CORE = 4


class BankScorer(Scorer, Protocol):
    @property
    def model(self) -> str: ...

    @property
    def banks(self) -> Sequence[Bank]: ...

    def fetch(self) -> object:
        """Gets whatever it needs from the network."""


@dataclass(frozen=True)
class Batch:
    paths: Sequence[Path]
    channel: str = ""
    aired_at: datetime | None = None
    shot_lists: Mapping[Path, ShotList] = field(default_factory=dict)


class Pipeline:
    """Runs once. A file that is unfit goes to the listener, and the others go on."""

    def __init__(
        self, settings: Settings, scorer: BankScorer, cores: CoreBudget, listener: Listener
    ) -> None:
        self._settings = settings
        self._scorer = scorer
        self._banks = {bank_key(bank) for bank in scorer.banks}
        self._listener = listener
        self._batch_size = min(_BATCH_SHOTS_PER_CORE * cores.threads, _QUEUED_SHOTS)
        self._frames, self._scores = MemoryTopic(_QUEUED_SHOTS), MemoryTopic(_QUEUED_SHOTS)
        sampling = Sampling(settings.all_frames, settings.max_shot_seconds)
        self._segmenter = Segmenter(self._frames, sampling, cores, listener.warn)
        self._shots_stored = self._shots_set_aside = 0
        self._aborted = False

    def lag(self) -> int:
        return max(0, self._segmenter.shots_sent - self._shots_stored - self._shots_set_aside)

    def abort(self) -> None:
        """From any thread. What is stored stays, and the next run resumes from it."""
        self._aborted = True
        self._frames.abort()
        self._scores.abort()

    def run(self, batch: Batch) -> None:
        with (
            open_index(self._settings, create=True) as written,
            open_index(self._settings, create=True) as read,
        ):
            indexer = Indexer(written)
            durations = self._measure(batch.paths, read.snapshot())
            if not durations:
                return
            indexer.register(self._scorer.model, self._scorer.banks)
            if any(durations.values()):
                self._scorer.fetch()
            progress = BatchProgress(self._listener, durations)
            run_together(
                {
                    "segmenter": lambda: self._segment(
                        replace(batch, paths=[*durations]), read, progress
                    ),
                    "extractor": self._extract,
                    "indexer": lambda: self._store(indexer, progress),
                },
                self.abort,
            )
            if not self._aborted:
                indexer.remove_replaced()

    def _measure(self, paths: Sequence[Path], snapshot: Snapshot) -> dict[Path, float]:
        """The length of each file that opens, or 0 for one that is known to be done."""
        nothing_lacks = every_shot_has(snapshot, self._banks)
        durations = {}
        for path in paths:
            if self._aborted:
                raise StoppedError
            try:
                known = known_source(snapshot, path)
                if known and nothing_lacks and snapshot.is_complete(known):
                    durations[path] = 0.0
                else:
                    with Video(path) as video:
                        durations[path] = video.duration_seconds
            except BadInputError as error:
                self._listener.fail(str(error))
        return durations

    def _segment(self, batch: Batch, index: Index, progress: BatchProgress) -> None:
        # The index may not hold them yet when a copy comes up in the same batch.
        finished: set[str] = set()
        for path in batch.paths:
            try:
                job = self._plan(path, batch, index)
                if job.source.source_id in finished:
                    job = replace(job, is_cut=True, moved=True, to_rescore=())
                progress.start(job)
                self._segmenter.segment(job)
                finished.add(job.source.source_id)
            except BadInputError as error:
                progress.give_up(path)
                self._listener.fail(str(error))
        self._frames.close()

    def _plan(self, path: Path, batch: Batch, index: Index) -> Job:
        shot_list = batch.shot_lists.get(path)
        job = index.read(lambda snapshot: plan(snapshot, path, shot_list, self._banks))
        job.source.channel = batch.channel
        if batch.aired_at:
            job.source.aired_at.FromDatetime(batch.aired_at)
        return job

    def _extract(self) -> None:
        extractor = Extractor(self._scorer, self._scorer.model, self._scorer.banks, self._scores)
        consume(
            self._frames,
            ShotFrames,
            extractor.extract,
            self._set_aside,
            batch_size=self._batch_size,
        )
        self._scores.close()

    def _store(self, indexer: Indexer, progress: BatchProgress) -> None:
        def store(messages: Sequence[ShotScores]) -> None:
            indexer.store(messages)
            self._shots_stored += sum(message.HasField("shot") for message in messages)
            progress.stored(messages)

        consume(self._scores, ShotScores, store, self._set_aside, batch_size=_QUEUED_SHOTS)

    def _set_aside(self, message: ShotFrames | ShotScores, error: BadInputError) -> None:
        """The source stays incomplete, so the next run tries the shot again."""
        self._shots_set_aside += 1
        path = message.source.locations[0].path.decode(errors="backslashreplace")
        self._listener.fail(f"{path}: {error}")
