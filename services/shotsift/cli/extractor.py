"""Runs one extractor of a cluster."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import SCORING, SERVICE, SPEECH_MODELS, add_settings
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift extractor --kafka kafka:9092 --redis redis://redis
shotsift extractor --extract speech --device cuda --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(
        parser,
        "extract",
        "threads",
        *SCORING,
        *SPEECH_MODELS,
        "preset",
        "banks",
        "max_dead_letters",
        "partitions",
        *SERVICE,
    )


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.cluster import run_extractor
    from shotsift.cli.service import run_service

    return run_service(
        "extractor", settings, lambda lifecycle, _: run_extractor(settings, lifecycle)
    )
