"""Builds the query service for the index and the models that the settings name."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from shotsift.api.calls.base import Wiring
from shotsift.api.service import QueryService
from shotsift.app.status import Lags, read_status
from shotsift.app.storage import open_catalog, open_files, open_index, shards_of
from shotsift.concepts.idf import IdfTable
from shotsift.concepts.similarity import ModelWords, WordSpace
from shotsift.concepts.word2vec import Word2Vec
from shotsift.config.groups import PipelineSettings, SearchSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import ShotsiftError
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.encoders import PhraseVectors, PictureVectors
from shotsift.query.engine import SearchEngine
from shotsift.query.look.model import ModelLooker
from shotsift.query.look.shots import ShotLooks
from shotsift.query.plan.planner import Planner
from shotsift.v1.query_pb2 import TrainConceptRequest, TrainConceptResponse
from shotsift.v1.records_pb2 import Bank

# Loading the compiled loop takes as long as NumPy does over millions of shots.
_COMPILE_FROM_SHOTS = {True: 20_000, False: 8_000_000}


def make_engine(settings: SearchSettings, index: Index, *, long_running: bool) -> SearchEngine:
    """With `long_running`, the engine takes longer to start but answers sooner."""
    phrases = PhraseVectors(settings)
    words: WordSpace = ModelWords(phrases.encode, index.checked_path)
    if settings.word_vectors:
        words = Word2Vec(settings.word_vectors)
    pictures = PictureVectors(settings)
    planner = Planner(phrases.encode, pictures.encode, words, pictures.encode_crops)
    looks = ShotLooks(index, phrases.encode, ModelLooker.of(settings))
    return SearchEngine(
        index, planner, IdfTable(settings.idf_table), _COMPILE_FROM_SHOTS[long_running], looks
    )


def make_service(
    settings: PipelineSettings, index: Index, engine: SearchEngine, lags: Callable[[], Lags]
) -> QueryService:
    # What these three import is slow to load.
    def backfill(written: Index) -> Callable[[Bank], object]:
        from shotsift.app.one_process import apply_bank

        return lambda bank: apply_bank(bank, settings, written, lambda *_: None, lambda _: None)

    def forget(name: str, written: Index) -> None:
        from shotsift.banks import training

        training.forget(name, written, backfill(written))

    def train(
        request: TrainConceptRequest, written: Index, whole: Snapshot
    ) -> TrainConceptResponse:
        from shotsift.banks.training import train_from_marks

        encode = engine.planner.encode_picture
        trained = train_from_marks(request, written, whole, encode, backfill(written))
        return TrainConceptResponse(
            accuracy=trained.accuracy, average_precision=trained.average_precision
        )

    wiring = Wiring(
        open_catalog=partial(open_catalog, settings, create=True),
        read_status=lambda brief: read_status(settings, index, lags, brief=brief),
        train=train,
        forget=forget,
        allowance=settings.allowance(),
        footage=open_files(settings),
        shards_of=partial(shards_of, settings),
    )
    return QueryService(index, engine, wiring)


@contextmanager
def open_query_service(settings: Settings, lags: Callable[[], Lags]) -> Iterator[QueryService]:
    with open_index(settings, create=True) as index:
        engine = make_engine(settings, index, long_running=True)
        # Load before any port is open, or the first callers would have to wait.
        with suppress(ShotsiftError):
            engine.load()
        with closing(make_service(settings, index, engine, lags)) as query_service:
            yield query_service
