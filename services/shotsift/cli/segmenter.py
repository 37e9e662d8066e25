"""Runs one segmenter of a cluster."""

import threading
from argparse import ArgumentParser, Namespace

from shotsift.cli.intakes import ALLOWANCE
from shotsift.cli.options import LIVE, SAMPLING, SERVICE, TEXT, add_live_sources, add_settings
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError

EXAMPLES = """
shotsift segmenter ~/recordings --kafka kafka:9092 --redis redis://redis
shotsift segmenter --channel-list channels.toml --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_live_sources(parser)
    names = "name_pattern", "name_zone", *ALLOWANCE[:2]
    queueing = "max_backlog", "partitions"
    add_settings(parser, *names, "threads", *TEXT, *SAMPLING, "banks", *LIVE, *queueing, *SERVICE)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.cluster import run_segmenter
    from shotsift.app.intake import with_requests
    from shotsift.cli.batch import read_sources
    from shotsift.cli.running import TRY_AGAIN
    from shotsift.cli.service import log, run_service
    from shotsift.runtime.lifecycle import Lifecycle

    failures, files_done = [], threading.Event()

    def fail(message: str) -> None:
        failures.append(message)
        log.error("%s", message)

    def work(lifecycle: Lifecycle, _: object) -> None:
        batch, live = read_sources(arguments, settings, log.warning, fail)
        if not arguments.sources:
            live = with_requests(live, settings)
        if not (arguments.sources or live):
            raise BadInputError(
                "give it sources, a list of channels, or --allow-folders or --allow-hosts"
            )
        if not batch.paths:
            files_done.set()
        run_segmenter(settings, batch, live, lifecycle, fail, files_done.set)

    if run_service("segmenter", settings, work) or failures:
        return 1
    return 0 if files_done.is_set() or not arguments.sources else TRY_AGAIN
