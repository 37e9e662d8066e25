"""shotsift restore"""

from argparse import Namespace

from shotsift.app.recovery import restore
from shotsift.app.settings import Settings
from shotsift.cli.text import say


def run(arguments: Namespace, settings: Settings) -> int:
    say(f"the index holds {restore(settings, arguments.folder):,} shots")
    return 0
