"""shotsift extractor"""

from argparse import Namespace
from functools import partial

from shotsift.app.cluster import run_extractor
from shotsift.app.stages import make_scorer
from shotsift.cli.service import run_service
from shotsift.config.settings import Settings
from shotsift.core.cores import CoreBudget


def run(arguments: Namespace, settings: Settings) -> int:
    cores = CoreBudget(settings.threads)
    # Without Redis it cannot see the index, and scores only built-in banks.
    scorer = make_scorer(settings, cores, follow=bool(settings.redis))
    work = partial(run_extractor, settings, scorer, cores)
    return run_service("extractor", settings, work)
