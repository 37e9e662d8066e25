"""shotsift shots"""

import json
from argparse import Namespace

from shotsift.app.settings import Settings
from shotsift.cli.text import clock, print_table, say
from shotsift.client.results import CaptionLine
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.media.files import open_file, programmes_of
from shotsift.segmenter.shots import detect_shots


def run(arguments: Namespace, settings: Settings) -> int:
    def warn(message: str) -> None:
        say(f"warning: {message}")

    programme, *more = programmes_of(arguments.source, arguments.programme, warn)
    if more:
        raise BadInputError("shots takes one programme at a time")
    threads, rows = CoreBudget(settings.threads).decoder_threads, []
    with open_file(arguments.source, programme, threads=threads, warn=warn) as video:
        for span in (shot.span for shot in detect_shots(video.frames())):
            start, end = span.start_seconds, span.end_seconds
            captions = [CaptionLine.of(caption) for caption in video.captions.during(start, end)]
            if arguments.format == "json":
                record = {"number": span.number, "start": start, "end": end, "captions": captions}
                print(json.dumps(record, default=vars), flush=True)
            else:
                said = " / ".join(caption.text for caption in captions)
                rows.append([str(span.number), clock(start), clock(end), said])
    if rows:
        print_table(["shot", "start", "end", "captions"], rows)
    return 0
