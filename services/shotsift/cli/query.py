"""shotsift query"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from shotsift.app.lag import Lags, measuring_lag
from shotsift.app.searching import make_engine
from shotsift.app.settings import Settings
from shotsift.app.status import read_status
from shotsift.app.storage import open_index
from shotsift.cli.service import listening, log, run_service
from shotsift.index.store import Index
from shotsift.query.server import QueryService, serving
from shotsift.runtime.lifecycle import Lifecycle

_REFRESH_SECONDS = 1.0


def run(arguments: Namespace, settings: Settings) -> int:
    def work(lifecycle: Lifecycle) -> None:
        with (
            measuring_lag(settings) as lags,
            answering(settings, lags, lifecycle) as (index, address),
        ):
            log.info("serving gRPC on %s", address, extra={"fields": {"grpc": address}})
            follow(index, lifecycle)

    return run_service("query", settings, work)


@contextmanager
def answering(
    settings: Settings, lags: Callable[[], Lags], lifecycle: Lifecycle
) -> Iterator[tuple[Index, str]]:
    with open_index(settings, create=True) as index:
        engine = make_engine(settings, index)
        service = QueryService(index, engine, partial(read_status, settings, index, lags))
        with serving(service, listening(settings), settings.grpc_port, lifecycle) as address:
            yield index, address


def follow(index: Index, lifecycle: Lifecycle) -> None:
    """Keeps the mirror current, so that no search has much to catch up on, until told to stop."""
    while True:
        lifecycle.persist(index.snapshot)
        lifecycle.persist(index.check_store)
        lifecycle.working()
        if lifecycle.stopping.wait(_REFRESH_SECONDS):
            return
