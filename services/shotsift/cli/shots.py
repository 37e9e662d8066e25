"""shotsift shots"""

import json
from argparse import Namespace

from shotsift.app.settings import Settings
from shotsift.cli.text import clock, print_table, say
from shotsift.core.cores import CoreBudget
from shotsift.media.video import Video
from shotsift.segmenter.shots import detect_shots


def run(arguments: Namespace, settings: Settings) -> int:
    threads = CoreBudget(settings.threads).decoder_threads
    with Video(arguments.source, threads=threads, warn=lambda m: say(f"warning: {m}")) as video:
        spans = (shot.span for shot in detect_shots(video.frames()))
        if arguments.format == "json":
            for span in spans:
                record = {
                    "number": span.number,
                    "start": span.start_seconds,
                    "end": span.end_seconds,
                }
                print(json.dumps(record), flush=True)
        else:
            rows = [[str(s.number), clock(s.start_seconds), clock(s.end_seconds)] for s in spans]
            print_table(["shot", "start", "end"], rows)
    return 0
