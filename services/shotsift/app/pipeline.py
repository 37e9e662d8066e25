"""Runs the segmenter, the extractor and the indexer together, with no servers."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from shotsift.app.intake import LiveSources, run_intake
from shotsift.app.one_process import LocalServices
from shotsift.app.stages import make_scorer
from shotsift.app.storage import open_index
from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import PipelineSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, StoppedError
from shotsift.core.records import bank_key
from shotsift.extractor.scoring import BankScorer
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.erasure import delete_footage
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import replaced_sources
from shotsift.ingest.batch import Batch
from shotsift.ingest.files import Ingest
from shotsift.ingest.progress import BatchProgress, Listener
from shotsift.ingest.snapshots import lasting_snapshot
from shotsift.ingest.text import TextPasses
from shotsift.media.files import stated_duration
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.segmenter.planning import every_shot_has, known_sources

_DRAIN_SECONDS = 30


class Pipeline:
    """Can be run only once. A bad file is reported to the listener, and the others go on."""

    def __init__(
        self,
        settings: PipelineSettings,
        scorer: BankScorer,
        cores: CoreBudget,
        listener: Listener,
        parent: Lifecycle | None = None,
    ) -> None:
        self._settings = settings
        self._scorer = scorer
        self._cores = cores
        self._banks = {bank_key(bank) for bank in scorer.registration.banks}
        self._listener = listener
        self._services = LocalServices(settings, scorer, cores.threads, listener.fail, parent)
        self._text_outputs = self._services.add_text(cores, listener.warn)
        self._intake_closed = threading.Event()
        self._is_live = False

    def lags(self) -> dict[str, int]:
        return self._services.lags()

    def stop(self) -> None:
        """May be called from any thread. Live shots cannot be read again, so it stores them."""
        self._intake_closed.set()
        timer = threading.Timer(_DRAIN_SECONDS if self._is_live else 0, self._abort)
        timer.daemon = True
        timer.start()

    def run(self, batch: Batch, live: LiveSources | None = None) -> None:
        self._is_live = live is not None
        with (
            open_index(self._settings, create=True) as written,
            open_index(self._settings, create=True) as read,
        ):
            retry, settings = self._services.lifecycle.retry, self._settings
            indexer = Indexer(
                written, segment_shots=settings.segment_shots, journal=bool(settings.redis)
            )
            durations, failures = retry(lambda: read.read(partial(self._measure, batch.paths)))
            for failure in failures:
                self._listener.fail(failure)
            newest_micros = retry(read.snapshot).newest_micros
            if not (durations or live):
                return
            retry(lambda: indexer.register(self._scorer.registration))
            if live and live.channels():
                self._scorer.load()
            elif any(durations.values()):
                self._scorer.fetch()
                if not live:
                    self._scorer.load_apart(self._intake_closed)
            progress = BatchProgress(self._listener, durations)
            readable = replace(batch, paths=[*durations])
            intake = partial(self._segment, readable, live, read, progress)
            self._services.run(intake, indexer, progress.stored, self._intake_closed.set)
            if not self._intake_closed.is_set():
                progress.report_text()
                retry(partial(self._finish, indexer, written, newest_micros, progress))

    def _finish(
        self, indexer: Indexer, index: Index, newest_micros: int, progress: BatchProgress
    ) -> None:
        if self._settings.redis:
            indexer.replay_journal()
        # Remove replaced content last, as a file that had only moved is relinked by now.
        if indexer.remove(replaced_sources):
            delete_footage(index)
        indexer.compact()
        indexer.forget_mended()
        has_news = progress.has_stored_text or index.snapshot().newest_micros != newest_micros
        if self._settings.redis or has_news:
            indexer.checkpoint()  # This empties the journal, and a lost catalog then costs no shot.

    def _abort(self) -> None:
        self._intake_closed.set()
        self._services.abort()

    def _measure(
        self, paths: Sequence[Path], snapshot: Snapshot
    ) -> tuple[dict[Path, float], list[str]]:
        """Returns each file's length in seconds, or 0 if it is indexed, and the others' errors."""
        nothing_lacks = every_shot_has(snapshot, self._banks)
        durations, failures = {}, []
        for path in paths:
            if self._intake_closed.is_set():
                raise StoppedError
            try:
                known = known_sources(snapshot, path)
                is_whole = not any(source.source_id in snapshot.salvaged for source in known)
                if known and nothing_lacks and is_whole and all(map(snapshot.is_complete, known)):
                    durations[path] = 0.0
                else:
                    durations[path] = stated_duration(path)
            except BadInputError as error:
                failures.append(str(error))
        return durations, failures

    def _segment(
        self,
        batch: Batch,
        live: LiveSources | None,
        index: Index,
        progress: BatchProgress,
        output: SharedProducer,
    ) -> None:
        listener, closed = self._listener, self._intake_closed
        snapshot = partial(self._services.lifecycle.retry, partial(lasting_snapshot, index))
        text = TextPasses(
            self._settings,
            self._text_outputs,
            snapshot,
            self._cores,
            listener.warn,
            progress.queue_text,
            self._services.can_extract,
        )
        ingest = Ingest(
            self._settings,
            output,
            snapshot,
            self._banks,
            self._cores,
            listener.warn,
            listener.fail,
            index.files,
            self._services.lifecycle,
            text,
            listener.note,
        )
        take_files = partial(
            ingest.files, batch, closed, on_start=progress.start, on_failure=progress.give_up
        )
        run_intake(self._settings, take_files, live, ingest, closed, self._abort)


def make_pipeline(
    settings: PipelineSettings, listener: Listener, lifecycle: Lifecycle | None = None
) -> Pipeline:
    cores = CoreBudget(settings.threads)
    return Pipeline(settings, make_scorer(settings, cores), cores, listener, lifecycle)
