"""shotsift segmenter"""

from argparse import Namespace

from shotsift.app.cluster import run_segmenter
from shotsift.app.settings import Settings
from shotsift.cli.batch import make_batch
from shotsift.cli.service import log, run_service
from shotsift.concepts.defaults import default_banks
from shotsift.runtime.lifecycle import Lifecycle


def run(arguments: Namespace, settings: Settings) -> int:
    failures = []

    def fail(message: str) -> None:
        failures.append(message)
        log.error("%s", message)

    def work(lifecycle: Lifecycle) -> None:
        batch = make_batch(arguments, log.warning, fail)
        run_segmenter(settings, batch, default_banks(settings.banks), lifecycle, fail)

    return run_service("segmenter", settings, work) or int(bool(failures))
