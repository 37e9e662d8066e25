"""Runs what a query service does besides answering: it refreshes the index and raises alerts."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from shotsift.alerts.webhook import Webhook
from shotsift.api.shards.routing import Routing
from shotsift.api.shards.service import ShardedService
from shotsift.app.alerting import raise_alerts
from shotsift.config.groups import ServerSettings
from shotsift.core.errors import ShotsiftError
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle

_REFRESH_SECONDS = 1.0
# After checking the open files, wait this many times as long as the check took.
_CHECK_PAUSE_FACTOR = 100
# A bucket charges for each listing of the checkpoints.
_LIST_SECONDS = 10


def background_tasks(
    settings: ServerSettings, query_service: ShardedService, lifecycle: Lifecycle
) -> dict[str, Callable[[], None]]:
    """Returns the tasks by name. Each runs until the service is told to stop."""
    webhook = Webhook(settings.webhook, query_service.alerts) if settings.webhook else None
    if webhook:
        lifecycle.retry(webhook.claim)  # Before any alert is raised, so that it gets them all.
    # An outage in these is no reason to turn searches away.
    aside = lifecycle.aside()
    return {
        "refresh": partial(_refresh, query_service.routing, lifecycle),
        "warm-up": partial(_warm_up, query_service.routing, aside),
        "alerts": partial(raise_alerts, settings, query_service, aside),
        **({"webhook": partial(_deliver, webhook, aside)} if webhook else {}),
    }


def _warm_up(routing: Routing, lifecycle: Lifecycle) -> None:
    """Opens the files of each shard that it is given."""
    warm: set[int] = set()
    while not lifecycle.stopping.is_set():
        warm &= (mine := set(lifecycle.retry(routing.mine)))
        if cold := mine - warm:
            warm.add(shard := min(cold))
            with suppress(ShotsiftError):  # The first search will say what is wrong.
                routing.local(shard).engine.warm_up()
        else:
            lifecycle.stopping.wait(_REFRESH_SECONDS)


def _refresh(routing: Routing, lifecycle: Lifecycle) -> None:
    """Keeps the snapshots current, so that no search has much to catch up on."""
    check_at = list_at = 0.0
    while True:
        held = lifecycle.retry(lambda: [routing.local(shard).index for shard in routing.mine()])
        metrics.SHARDS_HELD.set(len(held))
        metrics.DAMAGED_FILES.set(sum(len(lifecycle.retry(i.snapshot).damaged) for i in held))
        indexes = {routing.home.index, *held}
        for index in indexes:
            lifecycle.retry(index.check_store)
        if time.monotonic() >= list_at:
            for index in indexes:
                lifecycle.retry(index.check_catalog)
            list_at = time.monotonic() + _LIST_SECONDS
        if (started := time.monotonic()) >= check_at:
            for index in indexes:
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
