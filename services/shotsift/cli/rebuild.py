"""shotsift rebuild"""

from argparse import Namespace

from shotsift.app.recovery import rebuild
from shotsift.cli.text import say
from shotsift.config.settings import Settings


def run(arguments: Namespace, settings: Settings) -> int:
    say(f"the index holds {rebuild(settings):,} shots")
    return 0
