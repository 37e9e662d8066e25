"""shotsift indexer"""

from argparse import Namespace
from functools import partial

from shotsift.app.cluster import run_indexer
from shotsift.app.settings import Settings
from shotsift.cli.service import run_service


def run(arguments: Namespace, settings: Settings) -> int:
    return run_service("indexer", settings, partial(run_indexer, settings))
