"""Runs what a query service does besides answering: it refreshes the index and raises alerts."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from shotsift.alerts.alerter import Alerter
from shotsift.alerts.webhook import Webhook
from shotsift.api.service import QueryService
from shotsift.config.groups import AlertSettings, ServerSettings
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.index.store import Index
from shotsift.query.look.queue import LookQueue
from shotsift.query.standing import StandingQueries
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle

_REFRESH_SECONDS = 1.0
_CHECK_SHOTS_SECONDS = 0.1
# After checking the open files, wait this many times as long as the check took.
_CHECK_PAUSE_FACTOR = 100
# A bucket charges for each listing of the checkpoints.
_LIST_SECONDS = 10


def background_tasks(
    settings: ServerSettings, query_service: QueryService, lifecycle: Lifecycle
) -> dict[str, Callable[[], None]]:
    """Returns the tasks by name. Each runs until the service is told to stop."""
    webhook = Webhook(settings.webhook, query_service.alerts) if settings.webhook else None
    if webhook:
        lifecycle.retry(webhook.claim)  # Before any alert is raised, so that it gets them all.
    # An outage in these is no reason to turn searches away.
    aside = lifecycle.aside()
    return {
        "refresh": partial(_refresh, query_service.index, lifecycle),
        "warm-up": partial(_warm_up, query_service),
        "alerts": partial(raise_alerts, settings, query_service, aside),
        **({"webhook": partial(_deliver, webhook, aside)} if webhook else {}),
    }


def raise_alerts(
    settings: AlertSettings, query_service: QueryService, lifecycle: Lifecycle
) -> None:
    engine = query_service.engine
    with closing(LookQueue(engine.looks, settings.look_wait_seconds)) as looks:
        queries = StandingQueries(engine.planner, looks if settings.check_alerts else None)
        _check_shots(queries, query_service, lifecycle)


def _check_shots(
    queries: StandingQueries, query_service: QueryService, lifecycle: Lifecycle
) -> None:
    alerter = None
    while not lifecycle.stopping.is_set():
        try:
            if lifecycle.retry(query_service.index.snapshot).queries:
                alerter = alerter or Alerter(query_service.index, query_service.alerts, queries)
                lifecycle.retry(alerter.step)
            # Pause even if more shots are waiting, so that searches get their turn.
            lifecycle.stopping.wait(_CHECK_SHOTS_SECONDS if alerter else _REFRESH_SECONDS / 2)
        except StoppedError:
            return
        except ShotsiftError as error:
            logging.getLogger(__name__).error("the standing queries are held up: %s", error)
            lifecycle.stopping.wait(10 * _REFRESH_SECONDS)


def _warm_up(query_service: QueryService) -> None:
    with suppress(ShotsiftError):  # The first search will say what is wrong.
        query_service.engine.warm_up()


def _refresh(index: Index, lifecycle: Lifecycle) -> None:
    """Keeps the snapshot current, so that no search has much to catch up on."""
    check_at = list_at = 0.0
    while True:
        metrics.DAMAGED_FILES.set(len(lifecycle.retry(index.snapshot).damaged))
        lifecycle.retry(index.check_store)
        if time.monotonic() >= list_at:
            lifecycle.retry(index.check_catalog)
            list_at = time.monotonic() + _LIST_SECONDS
        if (started := time.monotonic()) >= check_at:
            lifecycle.retry(index.check_open_files)
            check_at = started + _CHECK_PAUSE_FACTOR * min(time.monotonic() - started, 1)
        lifecycle.working()
        if lifecycle.stopping.wait(_REFRESH_SECONDS):
            return


def _deliver(webhook: Webhook, lifecycle: Lifecycle) -> None:
    try:
        while not lifecycle.stopping.is_set():
            lifecycle.retry(partial(webhook.step, lifecycle.stopping))
    finally:
        with suppress(ShotsiftError):  # If this fails, the lease expires by itself.
            webhook.claim(0)
