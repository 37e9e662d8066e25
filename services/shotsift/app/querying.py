"""Builds the query service for the index and the models that the settings name."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from shotsift.api.calls.base import Wiring
from shotsift.api.service import QueryService
from shotsift.api.shards.routing import LocalRouting, OpenShard
from shotsift.api.shards.service import ShardedService
from shotsift.app.engines import Engines
from shotsift.app.status import Lags, read_status
from shotsift.app.storage import open_catalog, open_files, open_index, shards_of
from shotsift.config.groups import PipelineSettings, SearchSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import ShotsiftError
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.query.engine import SearchEngine
from shotsift.v1.query_pb2 import TrainConceptRequest, TrainConceptResponse
from shotsift.v1.records_pb2 import Bank

Route = Callable[[QueryService, OpenShard], LocalRouting]


def make_engine(settings: SearchSettings, index: Index, *, long_running: bool) -> SearchEngine:
    """Makes the engine of an index that has one shard."""
    return Engines(settings, index, long_running=long_running).of_shard(index)


def make_service(
    settings: PipelineSettings, index: Index, engine: SearchEngine, lags: Callable[[], Lags]
) -> QueryService:
    # What these four import is slow to load.
    def backfill(written: Index) -> Callable[[Bank], object]:
        from shotsift.app.one_process import apply_bank

        return lambda bank: apply_bank(bank, settings, written, lambda *_: None, lambda _: None)

    def forget(name: str, written: Index) -> None:
        from shotsift.banks import training

        training.forget(name, written, backfill(written))

    def train(
        request: TrainConceptRequest, written: Index, whole: IndexView
    ) -> TrainConceptResponse:
        from shotsift.banks.training import train_from_marks

        encode = engine.planner.encode_picture
        trained = train_from_marks(request, written, whole, encode, backfill(written))
        return TrainConceptResponse(
            accuracy=trained.accuracy, average_precision=trained.average_precision
        )

    def clean_footage(shards: Shards) -> None:
        from shotsift.maintenance import shared_upkeep

        shared_upkeep.clean_footage(shards)

    wiring = Wiring(
        open_catalog=partial(open_catalog, settings, create=True),
        read_status=lambda brief: read_status(settings, index, lags, brief=brief),
        train=train,
        forget=forget,
        allowance=settings.allowance(),
        footage=open_files(settings),
        shards_of=partial(shards_of, settings),
        clean_footage=clean_footage,
    )
    return QueryService(index, engine, wiring)


@contextmanager
def open_service(
    settings: Settings,
    lags: Callable[[], Lags],
    *,
    create: bool,
    long_running: bool,
    route: Route = LocalRouting,
) -> Iterator[ShardedService]:
    """Opens the API over all shards. Each but the home shard is opened when it is first needed."""
    with ExitStack() as stack:
        index = stack.enter_context(open_index(settings, create=create))
        engines = Engines(settings, index, long_running=long_running)

        @contextmanager
        def open_shard(shard: int) -> Iterator[QueryService]:
            with (
                open_index(settings, shard) as own,
                closing(make_service(settings, own, engines.of_shard(own), dict)) as service,
            ):
                yield service

        home = make_service(settings, index, engines.of_shard(index), lags)
        stack.callback(home.close)
        routing = stack.enter_context(closing(route(home, open_shard)))
        yield stack.enter_context(closing(ShardedService(routing, engines.of_all(routing))))


@contextmanager
def open_query_service(
    settings: Settings, lags: Callable[[], Lags], route: Route = LocalRouting
) -> Iterator[ShardedService]:
    """Opens the API for a server."""
    with open_service(settings, lags, create=True, long_running=True, route=route) as service:
        # Load before any port is open, or the first callers would have to wait.
        with suppress(ShotsiftError):
            service.routing.home.engine.load()
        yield service
