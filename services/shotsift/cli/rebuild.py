"""Rebuilds a lost catalog."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import INDEX, KAFKA, add_settings
from shotsift.cli.text import say
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift rebuild
shotsift rebuild --kafka kafka:9092 --redis redis://redis --bucket s3://archive/index
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, "segment_shots", *INDEX, *KAFKA)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.recovery import rebuild

    say(f"the index holds {rebuild(settings):,} shots")
    return 0
