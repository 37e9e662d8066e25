"""Runs a service command with JSON logs, health probes and a clean stop."""

import logging
from collections.abc import Callable

from shotsift.config.groups import ServerSettings
from shotsift.core.limits import DEFAULT_HTTP_PORT
from shotsift.runtime import metrics, supervisor
from shotsift.runtime.http import serving_http
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.runtime.logs import log_as_json
from shotsift.runtime.probes import Probes
from shotsift.runtime.threads import run_together

log = logging.getLogger("shotsift")
Work = Callable[[Lifecycle, Probes], None]


def listening(settings: ServerSettings) -> ListenOptions:
    return ListenOptions(
        settings.host, settings.token, settings.tls_cert, settings.tls_key, settings.host_names
    )


def http_ports(settings: ServerSettings, *, has_page: bool) -> list[int]:
    """Returns the ports to try. The page prefers a fixed one, so that its links can be shared."""
    if settings.http_port is not None:
        return [settings.http_port]
    return [DEFAULT_HTTP_PORT, 0] if has_page else [0]


def run_service(name: str, settings: ServerSettings, work: Work, *, has_page: bool = False) -> int:
    """Runs `work`, and returns the exit status. SIGTERM tells it to stop, and gives 0."""
    log_as_json(name)
    lifecycle = Lifecycle()
    metrics.READY.labels(name).set_function(lifecycle.is_ready)
    try:
        probes = Probes(where := listening(settings), lifecycle)
        with serving_http(where, http_ports(settings, has_page=has_page), probes) as address:
            log.info("serving HTTP on %s", address, extra={"fields": {"http": address}})
            run_together(
                {name: lambda: work(lifecycle, probes)},
                lifecycle.stopping.set,
                is_starting=lambda _: not lifecycle.has_started,
            )
    except KeyboardInterrupt:
        log.info("stopped")
    except Exception as error:
        supervisor.fail(error)
        return 1
    return 0
