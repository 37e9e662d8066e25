"""Lists the commands, and builds the parser of the command line.

A command is a module of this package with `EXAMPLES`, `add_arguments` and `run`. Only the chosen
one is imported, while signals are held back and before --threads is applied. So it leaves slow
imports, and any library that starts threads, until `run`.
"""

import importlib
import textwrap
from argparse import ArgumentParser
from typing import Any

from shotsift.cli.options import add_settings

COMMANDS = {
    "demo": "index a short sample and show a few searches",
    "index": "index files, folders or playlists, then exit",
    "add": "have a server index files, or read a channel",
    "guide": "take programme titles from an XMLTV guide",
    "search": "find shots, or list a channel's or a file's",
    "watch": "save a standing query, and print alerts as they come",
    "stories": "list past alerts by story, and mark false ones",
    "airtime": "count the seconds that match, by channel and hour or day",
    "list": "list the channels, a channel's days, or the files",
    "show": "show a shot with its neighbours and their text",
    "transcript": "print a file's or a channel's captions, speech and screen text",
    "locate": "show where in a shot's frames each term matched",
    "clip": "cut shots or a span of time into an MP4 file",
    "export": "write scores, embeddings or text as Parquet",
    "concepts": "show what the banks have for a word",
    "banks": "list, add or remove concept banks",
    "train": "learn concepts from labelled shots or pictures",
    "eval": "measure runs against judgements: mAP and xinfAP",
    "idf": "print a table of word weights, computed from captions",
    "shots": "list a file's shots, without indexing it",
    "status": "show what the index holds",
    "remove": "take files or a channel out of the index",
    "compact": "erase removed shots now, and migrate an older index",
    "spread": "spread the index over more shards, for a cluster",
    "serve": "serve the page and gRPC, and index any sources meanwhile",
    "segmenter": "cut feeds and files into shots for the extractors",
    "extractor": "score the shots that come through Kafka",
    "indexer": "store the scores that come through Kafka",
    "query": "serve the page and gRPC, and raise alerts",
    "dead-letters": "list the messages that were set aside",
    "rebuild": "bring back a lost catalog from the segments and Kafka",
    "backup": "copy the index to a folder, beside its earlier generations",
    "restore": "read a backup into an empty index",
    "verify": "check every stored file",
}


class _CommandParser(ArgumentParser):
    """Takes its options from the command's module when it first parses."""

    def __init__(self, *, module: str = "", examples: str = "", **options: Any) -> None:
        super().__init__(**options)
        self._module = module
        self._examples = examples

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        if self._module:
            command, self._module = importlib.import_module(self._module), ""
            self._examples = command.EXAMPLES
            command.add_arguments(self)
            # For a command whose list of positionals may have options in its midst.
            if getattr(command, "INTERMIXED", False):
                return self.parse_known_intermixed_args(*arguments, **options)
        return super().parse_known_args(*arguments, **options)

    def format_help(self) -> str:
        return f"examples:{textwrap.indent(self._examples, '  ')}\n{super().format_help()}"


def module_of(command: str) -> str:
    return f"shotsift.cli.{command.replace('-', '_')}"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="shotsift",
        description="Index video, and find shots from a description.",
        epilog="A setting such as --data is also the variable SHOTSIFT_DATA, and the key data of "
        "a TOML file.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    add_settings(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=_CommandParser)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        commands.add_parser(name, help=summary, description=description, module=module_of(name))
    return parser
