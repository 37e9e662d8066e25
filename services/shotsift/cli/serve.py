"""shotsift serve"""

import threading
from argparse import Namespace
from contextlib import suppress

from shotsift.app.encoders import PhraseVectors
from shotsift.app.settings import Settings
from shotsift.app.storage import open_index
from shotsift.cli.index import make_batch, make_pipeline
from shotsift.cli.reporter import Reporter
from shotsift.cli.text import say
from shotsift.query.engine import SearchEngine
from shotsift.query.server import QueryService, serving


def run(arguments: Namespace, settings: Settings) -> int:
    reporter = Reporter()
    pipeline = make_pipeline(settings, reporter)
    with open_index(settings, create=True) as index:
        index.snapshot()  # An index that cannot be read is reported now, not on each call.
        engine = SearchEngine(index, PhraseVectors(settings).encode)
        service = QueryService(index, engine, pipeline.lag)
        with serving(service, settings.grpc_port) as address, suppress(KeyboardInterrupt):
            say(f"serving gRPC on {address}")
            with reporter:
                pipeline.run(make_batch(arguments, reporter))
            threading.Event().wait()
    return 1 if reporter.failures else 0
