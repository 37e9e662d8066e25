"""Runs every service in one process, until it is stopped."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial

from shotsift.cli.intakes import ALLOWANCE
from shotsift.cli.options import (
    ALERTS,
    EXTRACTION,
    INDEX,
    LISTENING,
    LIVE,
    RETENTION,
    SPEECH_MODELS,
    TEXT,
    WORDS,
    WRITING,
    add_live_sources,
    add_settings,
)
from shotsift.cli.text import say
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift serve
shotsift serve https://example.org/live.m3u8 --channel sport
shotsift serve --watch /ingest --channel rushes
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_live_sources(parser)
    indexing: tuple[str, ...] = (
        *LIVE,
        *TEXT,
        *EXTRACTION,
        *SPEECH_MODELS,
        "banks",
        *WRITING,
        *RETENTION,
    )
    alerts = ("webhook", *ALERTS, "look_model_dir")
    indexing += ("name_pattern", "name_zone")
    add_settings(parser, "grpc_port", *alerts, *WORDS, *LISTENING, *ALLOWANCE, *indexing, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.api.grpc_server import serving
    from shotsift.api.http.site import WebSite
    from shotsift.app.intake import with_requests
    from shotsift.app.pipeline import make_pipeline
    from shotsift.app.query_tasks import background_tasks
    from shotsift.app.querying import open_query_service
    from shotsift.app.storage import live_channels, open_index, refuse_if_spread
    from shotsift.cli.batch import read_sources
    from shotsift.cli.reporter import Reporter
    from shotsift.cli.service import http_ports, listening
    from shotsift.maintenance.housekeeping import Housekeeping
    from shotsift.runtime import metrics
    from shotsift.runtime.http import serving_http
    from shotsift.runtime.lifecycle import Lifecycle
    from shotsift.runtime.probes import Probes
    from shotsift.runtime.threads import run_together

    refuse_if_spread(settings, "serve")
    logging.getLogger("shotsift").setLevel(logging.INFO)
    reporter, lifecycle = Reporter(), Lifecycle()
    metrics.READY.labels("serve").set_function(lifecycle.is_ready)
    pipeline = make_pipeline(settings, reporter, lifecycle)

    def take_in() -> None:
        with reporter:
            batch, live = read_sources(arguments, settings, reporter.warn, reporter.fail)
            pipeline.run(batch, with_requests(live, settings))

    def run_housekeeping() -> None:
        with open_index(settings, create=True) as written:
            housekeeping = Housekeeping(settings, written, partial(live_channels, settings))
            while not lifecycle.stopping.wait(1):
                if lifecycle.retry(written.snapshot).shards > 1:
                    refuse_if_spread(settings, "serve")
                lifecycle.retry(housekeeping)

    def stop() -> None:
        lifecycle.stopping.set()
        pipeline.stop()

    def is_starting(name: str) -> bool:
        """The intake may be in the middle of the model's download."""
        return name == "intake" and not any(child.has_started for child in lifecycle.children)

    where, probes = listening(settings), Probes(listening(settings), lifecycle)
    with (
        suppress(KeyboardInterrupt),
        serving_http(where, http_ports(settings, has_page=True), probes) as page,
        open_query_service(settings, pipeline.lags) as query_service,
        serving(query_service, where, settings.grpc_port, lifecycle) as address,
    ):
        # An index that cannot be read is an error now, not on each call.
        query_service.index.snapshot()
        probes.site = WebSite(query_service, where)
        lifecycle.working()
        say(f"serving gRPC on {address}")
        say(f"the page, metrics and probes are on {page}")
        own = {"intake": take_in, "housekeeping": run_housekeeping}
        run_together(background_tasks(settings, query_service, lifecycle) | own, stop, is_starting)
    return 1 if reporter.failures else 0
