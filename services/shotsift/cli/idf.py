"""Computes each word's inverse document frequency over a file of captions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.cli.options import add_settings
from shotsift.cli.text import say
from shotsift.concepts.idf import compute_table, count_words, table_text
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift idf captions.txt > weights.tsv
shotsift idf captions_train2017.json > weights.tsv
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "captions", type=Path, metavar="FILE", help="COCO's JSON, or a caption a line"
    )
    add_settings(parser)


def run(arguments: Namespace, settings: Settings) -> int:
    counts, captions = count_words(arguments.captions)
    table = compute_table(counts, captions)
    print(table_text(table), end="")
    say(f"{len(table):,} words from {captions:,} captions")
    return 0
