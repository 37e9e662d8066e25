"""shotsift backup"""

from argparse import Namespace

from shotsift.app.recovery import back_up
from shotsift.app.settings import Settings
from shotsift.cli.text import say


def run(arguments: Namespace, settings: Settings) -> int:
    back_up(settings, arguments.folder)
    say(f"backed up to {arguments.folder}")
    return 0
