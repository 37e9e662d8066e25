"""shotsift extractor"""

from argparse import Namespace
from functools import partial

from shotsift.app.cluster import run_extractor
from shotsift.app.encoders import DefaultScorer
from shotsift.app.settings import Settings
from shotsift.cli.service import run_service
from shotsift.core.cores import CoreBudget


def run(arguments: Namespace, settings: Settings) -> int:
    cores = CoreBudget(settings.threads)
    work = partial(run_extractor, settings, DefaultScorer(settings, cores), cores)
    return run_service("extractor", settings, work)
