"""Builds the extractors and the indexer as stages of the consume loop, for both modes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cache, partial

from shotsift.app.storage import open_catalog, open_files
from shotsift.config.groups import IndexerSettings, PipelineSettings, TextSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.records import TEXT_EXTRACTORS, Kind
from shotsift.extractor.scoring import BankScorer
from shotsift.extractor.service import Extractor
from shotsift.extractor.text_service import TextExtractor
from shotsift.models.devices import uses_gpu
from shotsift.runtime.loop import Reject, Stage
from shotsift.storage.catalog import Catalog
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames, ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH

SetAside = Callable[[Sequence[Reject]], None]

MAX_BATCH_SHOTS = 256
# Enough that no core idles for long at a batch's end, and few enough to stop promptly.
_BATCH_SHOTS_PER_CORE = 4
_BATCH_EXCERPTS, _GPU_BATCH_EXCERPTS = 2, 64
# The models of text gain nothing from more.
_MOST_TEXT_THREADS = 8


def make_scorer(
    settings: PipelineSettings, cores: CoreBudget, *, follow: bool = True
) -> BankScorer:
    """With `follow`, the scorer takes up the banks that are added to the index."""
    connected = cache(partial(open_catalog, settings))

    def catalog() -> AbstractContextManager[Catalog]:
        return nullcontext(connected()) if settings.redis else closing(open_catalog(settings))

    return BankScorer(settings, cores, partial(open_files, settings), catalog if follow else None)


def extractor_stage(
    settings: PipelineSettings, extractor: Extractor, threads: int, set_aside: SetAside
) -> Stage[ShotFrames]:
    size = min(_BATCH_SHOTS_PER_CORE * threads, MAX_BATCH_SHOTS)
    if uses_gpu(settings.device):
        size = MAX_BATCH_SHOTS  # It takes only what is waiting, so this adds no delay.
    return Stage(
        "extractor", ShotFrames, extractor.extract, set_aside, size, settings.max_dead_letters
    )


def text_kinds(settings: TextSettings) -> list[Kind]:
    is_on = {TEXT_KIND_SPEECH: settings.speech != "off", TEXT_KIND_SCREEN: settings.screen_text}
    return [kind for kind in is_on if is_on[kind]]


def text_threads(cores: CoreBudget, extractors: int) -> int:
    """Shares the cores between the extractors of text in one process."""
    return min(max(1, cores.threads // extractors), _MOST_TEXT_THREADS)


def text_stage(
    settings: PipelineSettings, kind: Kind, extractor: TextExtractor, set_aside: SetAside
) -> Stage[Excerpt]:
    is_batched = kind == TEXT_KIND_SPEECH and uses_gpu(settings.device)
    size = _GPU_BATCH_EXCERPTS if is_batched else _BATCH_EXCERPTS
    name = TEXT_EXTRACTORS[kind]
    return Stage(name, Excerpt, extractor.extract, set_aside, size, settings.max_dead_letters)


def indexer_stage(
    settings: IndexerSettings, store: Callable[[Sequence[ShotScores]], object], set_aside: SetAside
) -> Stage[ShotScores]:

    return Stage(
        "indexer", ShotScores, store, set_aside, MAX_BATCH_SHOTS, settings.max_dead_letters
    )
