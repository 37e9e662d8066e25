"""Checks the new shots of the shards that this process serves against the standing queries."""

import logging
import time
from contextlib import ExitStack, closing, suppress

from shotsift.alerts.alerter import Alerter
from shotsift.api.service import QueryService
from shotsift.api.shards.service import ShardedService
from shotsift.config.groups import AlertSettings
from shotsift.core.errors import RetryError, ShotsiftError, StoppedError
from shotsift.query.look.queue import LookQueue
from shotsift.query.standing import StandingQueries
from shotsift.runtime.lifecycle import Lifecycle

_CHECK_SECONDS, _IDLE_SECONDS, _HELD_UP_SECONDS = 0.1, 0.5, 10.0


def raise_alerts(settings: AlertSettings, service: ShardedService, lifecycle: Lifecycle) -> None:
    with closing(_Checks(settings, service)) as checks, suppress(StoppedError):
        while not lifecycle.stopping.is_set():
            # Pause even if more shots are waiting, so that searches get their turn.
            lifecycle.stopping.wait(lifecycle.retry(checks.step))


class _Checks:
    """Takes the shards in turn. A shard whose check fails does not keep the others from theirs."""

    def __init__(self, settings: AlertSettings, service: ShardedService) -> None:
        self._settings = settings
        self._service = service
        self._checks: dict[QueryService, tuple[Alerter, ExitStack]] = {}
        self._resume_at: dict[int, float] = {}

    def step(self) -> float:
        """Runs a round for each shard, and gives the seconds to wait before the next."""
        routing, outage = self._service.routing, None
        try:
            mine = routing.mine() if self._service.index.snapshot().queries else []
        except ShotsiftError as error:
            return _held_up(error)
        held = {routing.local(shard): shard for shard in mine}
        for lost in self._checks.keys() - held.keys():
            self._checks.pop(lost)[1].close()
        for own, shard in held.items():
            try:
                if time.monotonic() >= self._resume_at.get(shard, 0):
                    self._alerter(own, shard).step()
            except RetryError as error:
                outage = error
            except ShotsiftError as error:
                self._resume_at[shard] = time.monotonic() + _held_up(error)
        if outage:
            raise outage
        return _CHECK_SECONDS if held else _IDLE_SECONDS

    def close(self) -> None:
        for _, opened in self._checks.values():
            opened.close()

    def _alerter(self, own: QueryService, shard: int) -> Alerter:
        if own not in self._checks:
            with ExitStack() as stack:
                looks = LookQueue(own.engine.looks, self._settings.look_wait_seconds)
                stack.callback(looks.close)
                checking = looks if self._settings.check_alerts else None
                queries = StandingQueries(own.engine.planner, checking)
                self._checks[own] = self._service.alerter(queries, shard), stack.pop_all()
        return self._checks[own][0]


def _held_up(error: ShotsiftError) -> float:
    """Logs what trying again at once would not mend, and gives the seconds to wait."""
    if isinstance(error, RetryError | StoppedError):
        raise error
    logging.getLogger(__name__).error("the standing queries are held up: %s", error)
    return _HELD_UP_SECONDS
