"""shotsift rebuild"""

from argparse import Namespace

from shotsift.app.recovery import rebuild
from shotsift.app.settings import Settings
from shotsift.cli.text import say


def run(arguments: Namespace, settings: Settings) -> int:
    say(f"the index holds {rebuild(settings):,} shots")
    return 0
