"""The query service: gRPC, the page and the standing queries over one index, in either mode."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from shotsift.alerts.alerter import Alerter
from shotsift.alerts.webhook import Webhook
from shotsift.api.service import QueryService
from shotsift.app.lag import Lags
from shotsift.app.querying import make_engine, make_service
from shotsift.app.storage import open_index
from shotsift.config.groups import ServerSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.index.store import Index
from shotsift.query.standing import StandingQueries
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle

_REFRESH_SECONDS = 1.0
_CHECK_SHOTS_SECONDS = 0.1
# Looking at the open files takes at most one part in so many of the time.
_CHECK_REST = 100


@contextmanager
def open_query_service(settings: Settings, lags: Callable[[], Lags]) -> Iterator[QueryService]:
    with open_index(settings, create=True) as index:
        engine = make_engine(settings, index, lasting=True)
        # Before any port is open, or the first callers would wait for it.
        with suppress(ShotsiftError):
            engine.load()
        with closing(make_service(settings, index, engine, lags)) as query_service:
            yield query_service


def duties(
    settings: ServerSettings, query_service: QueryService, lifecycle: Lifecycle
) -> dict[str, Callable[[], None]]:
    """Each runs until the service is told to stop."""
    webhook = Webhook(settings.webhook, query_service.alerts) if settings.webhook else None
    if webhook:
        lifecycle.retry(webhook.claim)  # Before any alert is raised, so that it gets them all.
    # An outage in these is no reason to turn searches away.
    aside = lifecycle.aside()
    return {
        "mirror": partial(_follow, query_service.index, lifecycle),
        "warm-up": partial(_warm_up, query_service),
        "alerts": partial(raise_alerts, query_service, aside),
        **({"webhook": partial(_deliver, webhook, aside)} if webhook else {}),
    }


def raise_alerts(query_service: QueryService, lifecycle: Lifecycle) -> None:
    alerter = None
    while not lifecycle.stopping.is_set():
        try:
            if lifecycle.retry(query_service.index.snapshot).queries:
                alerter = alerter or Alerter(
                    query_service.index,
                    query_service.alerts,
                    StandingQueries(query_service.engine.planner),
                )
                lifecycle.retry(alerter.step)
            # Even with more to do, so that searches get their turn.
            lifecycle.stopping.wait(_CHECK_SHOTS_SECONDS if alerter else _REFRESH_SECONDS / 2)
        except StoppedError:
            return
        except ShotsiftError as error:
            logging.getLogger(__name__).error("the standing queries are held up: %s", error)
            lifecycle.stopping.wait(10 * _REFRESH_SECONDS)


def _warm_up(query_service: QueryService) -> None:
    with suppress(ShotsiftError):  # The first search will say what is wrong.
        query_service.engine.warm_up()


def _follow(index: Index, lifecycle: Lifecycle) -> None:
    """Keeps the mirror current, so that no search has much to catch up on."""
    check_at = 0.0
    while True:
        metrics.DAMAGED_FILES.set(len(lifecycle.retry(index.snapshot).damaged))
        lifecycle.retry(index.check_store)
        if (started := time.monotonic()) >= check_at:
            lifecycle.retry(index.check_open_files)
            check_at = started + _CHECK_REST * min(time.monotonic() - started, 1)
        lifecycle.working()
        if lifecycle.stopping.wait(_REFRESH_SECONDS):
            return


def _deliver(webhook: Webhook, lifecycle: Lifecycle) -> None:
    try:
        while not lifecycle.stopping.is_set():
            lifecycle.retry(partial(webhook.step, lifecycle.stopping))
    finally:
        with suppress(ShotsiftError):  # Then its lease runs out.
            webhook.claim(0)
