"""shotsift indexer"""

from argparse import Namespace
from functools import partial

from shotsift.app.cluster import run_indexer
from shotsift.cli.service import run_service
from shotsift.config.settings import Settings


def run(arguments: Namespace, settings: Settings) -> int:
    return run_service("indexer", settings, partial(run_indexer, settings))
