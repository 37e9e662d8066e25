"""What the four service commands share: logs, probes, and a clean stop."""

import logging
from collections.abc import Callable

from shotsift.app.settings import Settings
from shotsift.core.errors import ShotsiftError
from shotsift.runtime import metrics
from shotsift.runtime.crew import run_together
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import Listening
from shotsift.runtime.logs import log_as_json
from shotsift.runtime.probes import serving_probes

log = logging.getLogger("shotsift")


def listening(settings: Settings) -> Listening:
    return Listening(settings.host, settings.token, settings.tls_cert, settings.tls_key)


def run_service(name: str, settings: Settings, work: Callable[[Lifecycle], None]) -> int:
    """On SIGTERM, `work` is told to stop, and the status is 0 once it has."""
    log_as_json(name)
    lifecycle = Lifecycle()
    metrics.READY.labels(name).set_function(lifecycle.is_ready)
    try:
        with serving_probes(
            listening(settings),
            settings.http_port,
            alive=lifecycle.is_alive,
            ready=lifecycle.is_ready,
        ) as address:
            log.info("metrics and probes on %s", address, extra={"fields": {"http": address}})
            run_together({name: lambda: work(lifecycle)}, lifecycle.stopping.set)
    except KeyboardInterrupt:
        log.info("stopped")
    except ShotsiftError as error:
        log.error("%s", error)
        return 1
    except Exception:
        log.exception("failed")
        return 1
    return 0
