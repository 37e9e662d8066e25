"""shotsift shots"""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

from shotsift.cli.text import clock, print_table, say
from shotsift.config.groups import PipelineSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.media.decoding import Decoding, Purpose
from shotsift.media.files import open_file, programmes_of
from shotsift.segmenter.shots import detect_shots
from shotsift.v1.records_pb2 import Caption

if TYPE_CHECKING:
    from shotsift.client.results import CaptionLine


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    def warn(message: str) -> None:
        say(f"warning: {message}")

    programme, *more = programmes_of(arguments.source, arguments.programme, warn)
    if more:
        raise BadInputError("shots takes one programme at a time")
    # 0 lets FFmpeg take a thread more than the cores, which hides the waits between frames.
    threads = CoreBudget(settings.threads).decoder_threads if settings.threads else 0
    decoding, rows = Decoding(Purpose.DETECTING, settings.hardware_decoding), []
    with open_file(
        arguments.source, programme, threads=threads, decoding=decoding, warn=warn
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
        print_table(["shot", "start", "end", "captions"], rows)
    return 0


def _line(caption: Caption) -> "CaptionLine":
    from shotsift.client.results import CaptionLine  # It brings gRPC, which is slow to import.

    return CaptionLine.of(caption)
