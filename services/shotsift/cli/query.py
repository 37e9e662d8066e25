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
    reaching = ("grpc_port", "advertise", "tls_ca")
    add_settings(parser, *reaching, "webhook", *ALERTS, *ALLOWANCE, *WORDS, *models, *SERVICE)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.api.grpc_server import serving
    from shotsift.api.http.site import WebSite
    from shotsift.app.query_tasks import background_tasks
    from shotsift.app.querying import open_query_service
    from shotsift.app.replica import Replica
    from shotsift.app.status import measuring_lag, promptly
    from shotsift.cli.service import listening, log, run_service
    from shotsift.runtime.lifecycle import Lifecycle
    from shotsift.runtime.probes import Probes
    from shotsift.runtime.threads import run_together

    def work(lifecycle: Lifecycle, probes: Probes) -> None:
        where = listening(settings)
        replica = Replica(settings, where, lifecycle)
        with (
            measuring_lag(settings) as lags,
            open_query_service(settings, promptly(lags), replica.route) as service,
            serving(service, where, settings.grpc_port, lifecycle, replica.calls()) as address,
        ):
            probes.site = WebSite(service, where)
            log.info("serving gRPC on %s", address, extra={"fields": {"grpc": address}})
            tasks = background_tasks(settings, service, lifecycle) | replica.tasks(address)
            run_together(tasks, lifecycle.stopping.set)

    return run_service("query", settings, work, has_page=True)
