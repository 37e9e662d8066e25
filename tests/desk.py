"""The query service and the pipeline in this process, for requests to add and remove sources."""

import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from clips import ColourScorer, Log
from deployment import eventually

from shotsift.app.intake import LiveSources, with_requests
from shotsift.app.pipeline import Pipeline
from shotsift.app.querying import make_engine, make_service
from shotsift.app.storage import open_index
from shotsift.client.calls.intake import IntakeCalls
from shotsift.core.cores import CoreBudget
from shotsift.ingest.batch import Batch
from shotsift.runtime.lifecycle import Lifecycle


class Desk(IntakeCalls):
    """Has the client's methods. Nothing works on its requests outside `working`."""

    def __init__(self, settings, **allowed):
        self.settings = replace(settings, lease_seconds=3, settle_seconds=0.1, **allowed)
        self._stack = ExitStack()
        self.index = self._stack.enter_context(open_index(self.settings, create=True))
        engine = make_engine(self.settings, self.index, long_running=False)
        service = make_service(self.settings, self.index, engine, dict)
        self.api = self._stack.enter_context(closing(service))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextmanager
    def working(self, *own_channels, scorer=None, **changes):
        settings, log = replace(self.settings, **changes), Log()
        pipeline = Pipeline(settings, scorer or ColourScorer(), CoreBudget(1), log, Lifecycle())
        live = with_requests(LiveSources(lambda: own_channels, True), settings)
        thread = threading.Thread(target=pipeline.run, args=(Batch([]), live), daemon=True)
        thread.start()
        try:
            yield log
            assert thread.is_alive()
        finally:
            pipeline.stop()
            thread.join(60)
        assert not (thread.is_alive() or log.errors)

    def until(self, intake, test=lambda intake: intake.has_ended):
        """Returns the request once it passes the test."""
        deadline = time.monotonic() + 60
        while not test(now := next(i for i in self.intake().intakes if i.id == intake.id)):
            assert time.monotonic() < deadline, now
            time.sleep(0.05)
        return now

    def until_operators(self):
        """Returns the operator's own channel, once it is listed."""
        return eventually(lambda: next((i for i in self.intake().intakes if not i.id), None))

    @property
    def shots(self):
        """Counts them by channel."""
        snapshot, counts = self.index.snapshot(), {}
        for source_id, source in snapshot.sources.items():
            shots = snapshot.shots_by_source[source_id]
            counts[source.channel] = counts.get(source.channel, 0) + shots
        return counts
