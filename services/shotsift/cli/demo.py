"""Indexes a sample video and searches it, to show what shotsift does."""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from shotsift.cli.options import EXTRACTION, add_settings
from shotsift.cli.text import clock, print_table
from shotsift.config.settings import Settings

_QUERIES = (
    "cup and spoon",
    "(man or woman) and flag",
    "person and not flag",
    "a launch pad lit up at dusk",
)

EXAMPLES = """
shotsift demo
shotsift demo --data ~/trial --threads 2
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, *EXTRACTION)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.pipeline import make_pipeline
    from shotsift.app.storage import open_index
    from shotsift.cli.connection import open_api
    from shotsift.cli.hits import print_hits
    from shotsift.cli.reporter import Reporter
    from shotsift.client import Results
    from shotsift.client.requests import search_request
    from shotsift.ingest.batch import Batch
    from shotsift.media.demo_video import PHOTOGRAPHS, SHOT_SECONDS, write_sample
    from shotsift.storage.data_folder import DEMO_FOLDER, claim_data_folder

    claim_data_folder(settings.data)
    # An index of its own, so that the sample never turns up among the user's results.
    settings = replace(
        settings, data=settings.data / DEMO_FOLDER, server="", redis="", bucket="", banks=()
    )
    sample = settings.data / "sample.mp4"
    with open_index(settings, create=True):
        if not sample.exists():
            write_sample(sample)
    with Reporter() as reporter:
        make_pipeline(settings, reporter).run(Batch([sample]))
    if reporter.failures:
        return 1

    print()
    shown = enumerate(PHOTOGRAPHS.values())
    print_table(["from", "the sample shows"], [[clock(n * SHOT_SECONDS), s] for n, s in shown])
    with open_api(settings) as api:
        for query in _QUERIES:
            print(f"\n$ shotsift search {shlex.quote(query)}")
            results = Results.from_response(api.Search(search_request(query, limit=2)))
            hits = [replace(hit, source=sample.name) for hit in results.hits]
            print_hits(replace(results, hits=hits), "table")
    print(f"\nSearch the sample:  shotsift search --data {shlex.quote(str(settings.data))} cat")
    print(f"Or in a browser:    shotsift serve --data {shlex.quote(str(settings.data))}")
    print("Index your own:     shotsift index FILE_OR_FOLDER")
    return 0
