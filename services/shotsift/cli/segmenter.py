"""shotsift segmenter"""

import threading
from argparse import Namespace

from shotsift.app.cluster import run_segmenter
from shotsift.cli.batch import gather
from shotsift.cli.running import TRY_AGAIN
from shotsift.cli.service import log, run_service
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.runtime.lifecycle import Lifecycle


def run(arguments: Namespace, settings: Settings) -> int:
    failures, files_done = [], threading.Event()

    def fail(message: str) -> None:
        failures.append(message)
        log.error("%s", message)

    def work(lifecycle: Lifecycle) -> None:
        batch, live = gather(arguments, settings, log.warning, fail)
        if not (arguments.sources or live):
            raise BadInputError("give it sources, or a list of channels")
        if not batch.paths:
            files_done.set()
        run_segmenter(settings, batch, live, lifecycle, fail, files_done.set)

    if run_service("segmenter", settings, work) or failures:
        return 1
    return 0 if files_done.is_set() or not arguments.sources else TRY_AGAIN
