"""Detects and lists the shots of one file."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from shotsift.cli.fitting import print_fitted
from shotsift.cli.options import add_json, add_programme, add_settings
from shotsift.cli.text import clock, say
from shotsift.config.groups import PipelineSettings
from shotsift.core.errors import BadInputError
from shotsift.v1.records_pb2 import Caption

if TYPE_CHECKING:
    from shotsift.client.results import CaptionLine

EXAMPLES = """
shotsift shots evening.mxf
shotsift shots multiplex.ts --programme 2 --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE")
    add_programme(parser, "a number or a name")
    add_json(parser, "print an object a line")
    add_settings(parser, "threads", "hardware_decoding")


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    from shotsift.core.cores import CoreBudget
    from shotsift.media.decoding import Decoding, Purpose
    from shotsift.media.files import open_file, programmes_of
    from shotsift.segmenter.shots import detect_shots

    def warn(message: str) -> None:
        say(f"warning: {message}")

    programme, *more = programmes_of(arguments.source, arguments.programme, warn)
    if more:
        raise BadInputError("shots takes one programme at a time")
    # With no limit, more threads than cores hide the waits between frames.
    threads = CoreBudget(settings.threads).decoder_threads * (1 if settings.threads else 3)
    decoding, rows = Decoding(Purpose.DETECTING, settings.hardware_decoding), []
    with open_file(
        arguments.source,
        programme,
        threads=threads,
        decoding=decoding,
        warn=warn,
        with_captions=True,
    ) as video:
        for span in (shot.span for shot in detect_shots(video.frames())):
            start, end = span.start_seconds, span.end_seconds
            captions = [_line(caption) for caption in video.captions.during(start, end)]
            if arguments.format == "json":
                record = {"number": span.number, "start": start, "end": end, "captions": captions}
                print(json.dumps(record, default=vars), flush=True)
            else:
                said = " / ".join(caption.text for caption in captions)
                rows.append([str(span.number), clock(start), clock(end), said])
    if rows:
        print_fitted(["shot", "start", "end", "captions"], rows, below=["captions"])
    return 0


def _line(caption: Caption) -> "CaptionLine":
    from shotsift.client.results import CaptionLine  # It brings gRPC, which is slow to import.

    return CaptionLine.of(caption)
