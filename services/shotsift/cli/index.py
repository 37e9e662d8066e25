"""Indexes video files in this process."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import (
    EXTRACTION,
    INDEX,
    SPEECH_MODELS,
    TEXT,
    WRITING,
    add_settings,
    add_sources,
)
from shotsift.config.groups import PipelineSettings

EXAMPLES = """
shotsift index ~/recordings --channel news
shotsift index evening.mxf --channel news --aired-at 2026-03-04T18:00
shotsift index archive/ --name-pattern '{channel}/%Y-%m-%d/%H%M' --name-zone UTC
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_sources(parser, "+", "a video file, a folder, an M3U playlist, or - for standard input")
    names = "name_pattern", "name_zone"
    add_settings(parser, *names, *TEXT, *EXTRACTION, *SPEECH_MODELS, "banks", *WRITING, *INDEX)


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    from shotsift.app.pipeline import make_pipeline
    from shotsift.app.storage import refuse_if_spread
    from shotsift.cli.batch import read_sources
    from shotsift.cli.reporter import Reporter

    refuse_if_spread(settings, "index")
    with Reporter() as reporter:
        make_pipeline(settings, reporter).run(
            *read_sources(arguments, settings, reporter.warn, reporter.fail)
        )
    return 1 if reporter.failures else 0
