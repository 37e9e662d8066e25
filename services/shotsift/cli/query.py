"""Runs one query service of a cluster."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.intakes import ALLOWANCE
from shotsift.cli.options import ALERTS, LOOKING, SERVICE, WORDS, add_settings
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift query --kafka kafka:9092 --redis redis://redis
shotsift query --webhook https://example.org/alerts --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    models = ("threads", "model_dir", *LOOKING)
    add_settings(parser, "grpc_port", "webhook", *ALERTS, *ALLOWANCE, *WORDS, *models, *SERVICE)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.api.grpc_server import serving
    from shotsift.api.http.site import WebSite
    from shotsift.app.query_tasks import background_tasks
    from shotsift.app.querying import open_query_service
    from shotsift.app.status import measuring_lag, promptly
    from shotsift.cli.service import listening, log, run_service
    from shotsift.runtime.lifecycle import Lifecycle
    from shotsift.runtime.probes import Probes
    from shotsift.runtime.threads import run_together

    def work(lifecycle: Lifecycle, probes: Probes) -> None:
        with (
            measuring_lag(settings) as lags,
            open_query_service(settings, promptly(lags)) as query_service,
            serving(query_service, listening(settings), settings.grpc_port, lifecycle) as address,
        ):
            probes.site = WebSite(query_service, listening(settings))
            log.info("serving gRPC on %s", address, extra={"fields": {"grpc": address}})
            run_together(
                background_tasks(settings, query_service, lifecycle), lifecycle.stopping.set
            )

    return run_service("query", settings, work, has_page=True)
