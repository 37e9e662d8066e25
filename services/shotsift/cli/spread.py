"""Spreads an index over more shards."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import INDEX, add_settings
from shotsift.cli.text import print_table
from shotsift.config.groups import StoreSettings

EXAMPLES = """
shotsift spread 8 --redis redis://redis
shotsift spread 16 --config cluster.toml
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shards", type=int, metavar="N", help="how many; they can only be added")
    add_settings(parser, *INDEX)


def run(arguments: Namespace, settings: StoreSettings) -> int:
    from shotsift.app.spreading import spread
    from shotsift.app.storage import open_shards
    from shotsift.cli.reporter import progress_bar

    with progress_bar("segments") as show:
        spread(settings, arguments.shards, show)
    with open_shards(settings) as shards:
        rows = [
            [str(shard), *index.read(lambda now: (f"{len(now.sources):,}", f"{now.shots:,}"))]
            for shard, index in enumerate(shards)
        ]
    print_table(["shard", "sources", "shots"], rows)
    return 0
