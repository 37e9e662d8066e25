"""Runs one indexer of a cluster."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import RETENTION, SERVICE, WRITING, add_settings
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift indexer --kafka kafka:9092 --redis redis://redis
shotsift indexer --keep-days 90 --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, *WRITING, *RETENTION, "partitions", *SERVICE)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.cluster import run_indexer
    from shotsift.cli.service import run_service

    return run_service("indexer", settings, lambda lifecycle, _: run_indexer(settings, lifecycle))
