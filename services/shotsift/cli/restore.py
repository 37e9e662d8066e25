"""shotsift restore"""

from argparse import Namespace

from shotsift.app.recovery import restore
from shotsift.app.storage import open_index
from shotsift.cli.options import named_path
from shotsift.cli.text import say
from shotsift.config.settings import Settings


def run(arguments: Namespace, settings: Settings) -> int:
    shots = restore(settings, named_path(arguments.folder), arguments.generation)
    say(f"the index holds {shots:,} shots")
    if not shots:
        say("note: shotsift backup --list shows the earlier generations")
    with open_index(settings) as index:
        if damaged := len(index.snapshot().damaged):
            say(f"error: damaged files in the backup: {damaged:,}; run shotsift verify --repair")
    return int(bool(damaged))
