"""shotsift idf"""

from argparse import Namespace

from shotsift.cli.text import say
from shotsift.concepts.idf import compute_table, count_words, table_text
from shotsift.config.settings import Settings


def run(arguments: Namespace, settings: Settings) -> int:
    counts, captions = count_words(arguments.captions)
    table = compute_table(counts, captions)
    print(table_text(table), end="")
    say(f"{len(table):,} words from {captions:,} captions")
    return 0
