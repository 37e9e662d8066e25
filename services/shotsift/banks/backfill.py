"""Gives a new bank's scores to the shots that are already indexed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np

from shotsift.banks.from_codes import CodeScorer
from shotsift.bus.shared import SharedProducer
from shotsift.concepts.methods import ZERO_SHOT, is_derived, kind_of
from shotsift.concepts.vectors import read_vectors
from shotsift.config.groups import PipelineSettings
from shotsift.core.arrays import Rows
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key, shown_place
from shotsift.footage.play.originals import intact_path
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.masks import masks_of, numbers_by_source
from shotsift.index.records import ShotKey
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.models.spec import EMBEDDING_WIDTH
from shotsift.segmenter.messages import Sampling, send_shot
from shotsift.segmenter.planning import Job
from shotsift.segmenter.service import Segmenter
from shotsift.segmenter.spans import Span
from shotsift.storage.file_store import FileStore
from shotsift.v1.pipeline_pb2 import Registration, ShotFrames, ShotScores
from shotsift.v1.records_pb2 import Bank, Shot, Source

# Scores and stores the frames that its first argument sends, and calls its last after each batch.
RunServices = Callable[[Callable[[SharedProducer], None], Indexer, Callable[[], None]], None]

_SHOTS_AT_ONCE = 1024
# From codes, so many scores are held and then stored together. It takes seconds to work them out.
_SCORES_AT_ONCE = 2**19


class Backfill:
    """Scores one shard. It can run beside the services, and can be stopped and run again."""

    def __init__(
        self,
        settings: PipelineSettings,
        index: Index,
        footage: FileStore,
        services_for: Callable[[Bank, CoreBudget], RunServices],
        report: Callable[[], None],
        warn: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._index = index
        self._indexer = Indexer(index, segment_shots=settings.segment_shots)
        self._services_for = services_for
        self._report = report
        self._footage = footage
        self._warn = warn

    def apply(self, bank: Bank) -> dict[str, int]:
        """Scores the shots that lack the bank. Counts those it cannot reach, by file or channel."""
        key = bank_key(bank)
        if is_derived(bank):
            self._indexer.derive(key, self._report)
        self._extract(bank)
        if kind_of(bank) == ZERO_SHOT and not is_derived(bank):
            self._score_from_codes(bank)
        self._report()
        snapshot = self._index.snapshot()
        unreached: dict[str, int] = defaultdict(int)
        for source_id, numbers in _lacking(snapshot, key).items():
            source = snapshot.sources[source_id]
            unreached[source.channel if source.address else shown_place(source)] += len(numbers)
        if self._settings.redis:
            # These scores did not come through Kafka, so a rebuild cannot replay them.
            self._indexer.checkpoint()
        return dict(unreached)

    def _extract(self, bank: Bank) -> None:
        key, cores = bank_key(bank), CoreBudget(self._settings.threads)
        run_services = self._services_for(bank, cores)
        tried: dict[str, Rows] = {}
        # A second round takes the shots that were on their way when the bank was added.
        for _ in range(2):
            lacking = {
                source_id: untried
                for source_id, numbers in _lacking(self._index.snapshot(), key).items()
                if len(untried := numbers[~np.isin(numbers, tried.get(source_id, ()))])
            }
            if lacking:
                tried = lacking
                intake = partial(self._send_frames, self._index.snapshot().sources, lacking, cores)
                run_services(intake, self._indexer, self._report)

    def _score_from_codes(self, bank: Bank) -> None:
        """Scores the shots that are left. It holds no lock meanwhile, and stores as it goes."""
        key, scored = bank_key(bank), 0
        if not (lacking := _lacking(self._index.snapshot(), key)):
            return
        if not bank.file:  # No extractor has announced it, if there were no frames to score.
            news = Registration(model=bank.model, embedding_width=EMBEDDING_WIDTH, banks=[bank])
            self._indexer.register(news)
        scorer = CodeScorer(read_vectors(bank, self._index.checked_path))
        size = min(_SHOTS_AT_ONCE, _SCORES_AT_ONCE // len(bank.concepts))

        def read(shots: Sequence[ShotKey], snapshot: Snapshot) -> list[ShotScores]:
            messages = []
            for segment, mask in masks_of(filter(None, map(snapshot.locate, shots))).items():
                rows = mask.nonzero()[0]
                found = scorer.scores(segment, rows, threads.map).astype("<f4")
                for row, scores in zip(rows.tolist(), found, strict=True):
                    if np.isfinite(scores).all():
                        shot = segment.table.shot(row)
                        messages.append(
                            ShotScores(
                                source=_without_locations(snapshot.sources[shot.source_id]),
                                shot=shot,
                                model=snapshot.model,
                                scores={key: scores.tobytes()},
                                thumbnail=segment.table.thumbnail(row),
                            )
                        )
            return messages

        left = ((i, int(number)) for i, numbers in lacking.items() for number in numbers)
        with ThreadPoolExecutor(CoreBudget(self._settings.threads).threads) as threads:
            while shots := [*islice(left, size)]:
                if messages := self._index.read(partial(read, shots)):
                    self._indexer.store(messages)
                    scored += len(messages)
                    self._report()
        if scored:
            self._warn(
                f"shots scored from stored codes, as their pictures are gone or changed: {scored:,}"
            )

    def _send_frames(
        self,
        sources: Mapping[str, Source],
        lacking: Mapping[str, Rows],
        cores: CoreBudget,
        output: SharedProducer,
    ) -> None:
        kept = KeptFrames(self._footage)
        sampling = Sampling(self._settings.all_frames, self._settings.max_shot_seconds)
        for source_id in lacking.keys() & sources.keys():
            source, spans = _without_locations(sources[source_id]), []
            path = intact_path(sources[source_id])
            try:
                for shot in self._shots(source_id, lacking[source_id]):
                    if jpegs := kept.get(source_id, shot.number):
                        send_shot(output, ShotFrames(source=source, shot=shot, jpegs=jpegs))
                    elif path:
                        spans.append(Span.of(shot))
                if spans and path:
                    spans.sort(key=lambda span: span.start_seconds)
                    job = Job(path, source, stored=spans, to_rescore=spans, is_cut=True)
                    Segmenter(output, sampling, cores, self._warn).segment(job)
            except BadInputError as error:
                self._warn(str(error))

    def _shots(self, source_id: str, numbers: Rows) -> Iterator[Shot]:
        """Yields the numbered shots. It reads a few at a time, as segments may be rewritten."""

        def read(some: Rows, snapshot: Snapshot) -> list[Shot]:
            places = (snapshot.locate((source_id, number)) for number in some.tolist())
            return [segment.table.shot(row) for segment, row in filter(None, places)]

        for at in range(0, len(numbers), _SHOTS_AT_ONCE):
            yield from self._index.read(partial(read, numbers[at : at + _SHOTS_AT_ONCE]))


def _without_locations(source: Source) -> Source:
    """The index has them already."""
    copy = Source()
    copy.CopyFrom(source)
    del copy.locations[:]
    return copy


def _lacking(snapshot: Snapshot, key: str) -> dict[str, Rows]:
    """Gives, for each source, the rising numbers of its shots that lack the bank's scores."""
    parts = defaultdict(list)
    for segment in snapshot.segments:
        for source_id, numbers in numbers_by_source(segment, segment.lacks_scores(key)):
            parts[source_id].append(numbers)
    return {source_id: np.sort(np.concatenate(some)) for source_id, some in parts.items()}
