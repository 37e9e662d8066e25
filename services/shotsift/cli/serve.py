"""shotsift serve"""

from argparse import Namespace
from contextlib import suppress

from shotsift.app.housekeeping import Housekeeping
from shotsift.app.settings import Settings
from shotsift.app.storage import open_index
from shotsift.cli.batch import gather
from shotsift.cli.index import make_pipeline
from shotsift.cli.query import answering, follow
from shotsift.cli.reporter import Reporter
from shotsift.cli.service import listening
from shotsift.cli.text import say
from shotsift.runtime import metrics
from shotsift.runtime.crew import run_together
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.probes import serving_probes


def run(arguments: Namespace, settings: Settings) -> int:
    reporter, lifecycle = Reporter(), Lifecycle()
    metrics.READY.labels("serve").set_function(lifecycle.is_ready)
    pipeline = make_pipeline(settings, reporter)

    def take_in() -> None:
        with reporter:
            pipeline.run(*gather(arguments, settings, reporter.warn, reporter.fail))

    def keep_house() -> None:
        with open_index(settings, create=True) as written:
            housekeeping = Housekeeping(settings, written)
            while not lifecycle.stopping.wait(1):
                lifecycle.persist(housekeeping)

    def stop() -> None:
        lifecycle.stopping.set()
        pipeline.stop()

    with (
        suppress(KeyboardInterrupt),
        serving_probes(
            listening(settings),
            settings.http_port,
            alive=lifecycle.is_alive,
            ready=lifecycle.is_ready,
        ) as probes,
        answering(settings, pipeline.lags, lifecycle) as (index, address),
    ):
        index.snapshot()  # An index that cannot be read is an error now, not on each call.
        lifecycle.working()
        say(f"serving gRPC on {address}")
        say(f"metrics and probes on {probes}")
        run_together(
            {
                "query": lambda: follow(index, lifecycle),
                "intake": take_in,
                "housekeeping": keep_house,
            },
            stop,
        )
    return 1 if reporter.failures else 0
