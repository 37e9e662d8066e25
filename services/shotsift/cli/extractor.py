"""Runs one extractor of a cluster."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import SCORING, SERVICE, add_settings
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift extractor --kafka kafka:9092 --redis redis://redis
shotsift extractor --device cuda --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(
        parser, "threads", *SCORING, "preset", "banks", "max_dead_letters", "partitions", *SERVICE
    )


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.cluster import run_extractor
    from shotsift.app.stages import make_scorer
    from shotsift.cli.service import run_service
    from shotsift.core.cores import CoreBudget

    cores = CoreBudget(settings.threads)
    # Without Redis it cannot see the index, and scores only built-in banks.
    scorer = make_scorer(settings, cores, follow=bool(settings.redis))
    return run_service(
        "extractor",
        settings,
        lambda lifecycle, _: run_extractor(settings, scorer, cores, lifecycle),
    )
