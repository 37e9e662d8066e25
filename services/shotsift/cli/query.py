"""shotsift query"""

from argparse import Namespace

from shotsift.app.answering import duties, open_desk
from shotsift.app.lag import measuring_lag
from shotsift.app.settings import Settings
from shotsift.cli.service import listening, log, run_with_page
from shotsift.query.server import serving
from shotsift.runtime.crew import run_together
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.probes import Probes
from shotsift.web.site import WebSite


def run(arguments: Namespace, settings: Settings) -> int:
    def work(lifecycle: Lifecycle, probes: Probes) -> None:
        with (
            measuring_lag(settings) as lags,
            open_desk(settings, lags) as desk,
            serving(desk, listening(settings), settings.grpc_port, lifecycle) as address,
        ):
            probes.site = WebSite(desk, listening(settings))
            log.info("serving gRPC on %s", address, extra={"fields": {"grpc": address}})
            run_together(duties(settings, desk, lifecycle), lifecycle.stopping.set)

    return run_with_page("query", settings, work)
