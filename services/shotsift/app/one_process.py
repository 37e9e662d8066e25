"""Runs the extractors and an indexer in threads of this process, joined by in-memory topics."""

from collections.abc import Callable, Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shotsift.app.stages import (
    MAX_BATCH_SHOTS,
    SetAside,
    extractor_stage,
    indexer_stage,
    make_scorer,
    text_kinds,
    text_stage,
    text_threads,
)
from shotsift.app.storage import shards_of
from shotsift.banks.applying import backfill_shards
from shotsift.banks.backfill import Backfill, RunServices
from shotsift.bus.memory import MemoryTopic
from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import PipelineSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.records import TEXT_EXTRACTORS, Kind, shown_place
from shotsift.extractor.service import Extractor, FrameScorer
from shotsift.extractor.text_models import TextModel
from shotsift.extractor.text_service import TextExtractor
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import Reject, consume
from shotsift.runtime.threads import run_together
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames, ShotScores
from shotsift.v1.records_pb2 import Bank

# Takes the messages, and the ids of the sources among them that have been removed.
OnStored = Callable[[Sequence[ShotScores], Set[str]], None]
_QUEUED_EXCERPTS = 32


class _TextService(NamedTuple):
    topic: MemoryTopic
    model: TextModel
    extractor: TextExtractor


class LocalServices:
    """Can be run only once. With a service's lifecycle as `parent`, it waits out outages."""

    def __init__(
        self,
        settings: PipelineSettings,
        scorer: FrameScorer,
        threads: int,
        fail: Callable[[str], None],
        parent: Lifecycle | None = None,
    ) -> None:
        self.lifecycle = parent.child() if parent else Lifecycle(retrying=False)
        self._settings = settings
        self._scorer = scorer
        self._threads = threads
        self._fail = fail
        self._frames, self._scores = MemoryTopic(MAX_BATCH_SHOTS), MemoryTopic(MAX_BATCH_SHOTS)
        self._text: dict[Kind, _TextService] = {}

    def add_text(
        self, cores: CoreBudget, warn: Callable[[str], None]
    ) -> dict[Kind, SharedProducer]:
        """Adds the extractors of text that the settings ask for, and gives their topics."""
        for kind in text_kinds(self._settings):
            # With a limit on the cores, the pictures must always find some of them free.
            threads = text_threads(cores, 4 if cores.is_limited else 2)
            model = TextModel(kind, self._settings, cores, threads, self.lifecycle)
            extractor = TextExtractor(kind, model, self._scores, warn, can_wait=False)
            self._text[kind] = _TextService(MemoryTopic(_QUEUED_EXCERPTS), model, extractor)
        return {kind: SharedProducer(service.topic) for kind, service in self._text.items()}

    def can_extract(self, kind: Kind, language: str) -> bool:
        return self._text[kind].extractor.is_available(language)

    def lags(self) -> dict[str, int]:
        text = {TEXT_EXTRACTORS[kind]: each.topic.waiting() for kind, each in self._text.items()}
        return {"extractor": self._frames.waiting(), **text, "indexer": self._scores.waiting()}

    def run(
        self,
        intake: Callable[[SharedProducer], None],
        indexer: Indexer,
        on_stored: OnStored,
        on_abort: Callable[[], None] = lambda: None,
    ) -> None:
        """Returns once all that `intake` sent is stored."""

        def take_in() -> None:
            intake(SharedProducer(self._frames))
            for topic in self._inputs():
                topic.close()

        def extract() -> None:
            text = {TEXT_EXTRACTORS[kind]: partial(self._extract_text, kind) for kind in self._text}
            run_together({"pictures": self._extract, **text}, abort)
            self._scores.close()

        def abort() -> None:
            on_abort()
            self.abort()

        store = partial(self._store, indexer, on_stored)
        run_together({"segmenter": take_in, "extractor": extract, "indexer": store}, abort)

    def abort(self) -> None:
        """Stops the threads. What is stored stays, and the next run resumes from it."""
        self.lifecycle.stopping.set()
        for topic in *self._inputs(), self._scores:
            topic.abort()

    def _inputs(self) -> list[MemoryTopic]:
        return [self._frames, *(service.topic for service in self._text.values())]

    def _extract_text(self, kind: Kind) -> None:
        topic, model, extractor = self._text[kind]
        with closing(model):
            stage = text_stage(self._settings, kind, extractor, self._set_aside(Excerpt))
            consume(topic, stage, self.lifecycle)

    def _extract(self) -> None:
        extractor, set_aside = Extractor(self._scorer, self._scores), self._set_aside(ShotFrames)
        stage = extractor_stage(self._settings, extractor, self._threads, set_aside)
        consume(self._frames, stage, self.lifecycle)

    def _store(self, indexer: Indexer, on_stored: OnStored) -> None:
        def store(messages: Sequence[ShotScores]) -> None:
            removed = indexer.store(messages)
            on_stored([message for message in messages if message.HasField("source")], removed)

        stage = indexer_stage(self._settings, store, self._set_aside(ShotScores))
        stage = replace(stage, between_batches=lambda: metrics.show_lags(self.lags()))
        consume(self._scores, stage, self.lifecycle)
        metrics.show_lags(self.lags())

    def _set_aside(self, message_type: type[ShotFrames | Excerpt | ShotScores]) -> SetAside:
        """Reports each rejected shot. Its source stays incomplete, so the next run retries it."""

        def report(rejects: Sequence[Reject]) -> None:
            for value, reason in rejects:
                source = message_type.FromString(value).source
                self._fail(f"{shown_place(source)}: {reason}")

        return report


def apply_bank(
    bank: Bank,
    settings: PipelineSettings,
    home: Index,
    progress: Callable[[int, int], None],
    warn: Callable[[str], None],
) -> dict[str, int]:
    """Scores every shard's shots on the bank, and counts those that it cannot reach."""

    def services_for(bank: Bank, cores: CoreBudget) -> RunServices:
        scorer = make_scorer(replace(settings, banks=(bank.name,)), cores)
        services = partial(LocalServices, settings, scorer, cores.threads, warn)
        return lambda intake, indexer, report: services().run(intake, indexer, lambda *_: report())

    def backfill_of(index: Index, report: Callable[[], None]) -> Backfill:
        return Backfill(settings, index, home.files, services_for, report, warn)

    with closing(shards_of(settings, home)) as shards:
        return backfill_shards(bank, shards, backfill_of, progress)
