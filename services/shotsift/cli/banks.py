"""Lists, adds, applies and removes concept banks."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from shotsift.api.status import describe
from shotsift.api.status_merging import merged_status
from shotsift.app.storage import open_index, open_shards, shards_of
from shotsift.banks import building
from shotsift.cli.options import INDEX, SCORING, WRITING, add_file, add_settings
from shotsift.cli.reporter import progress_bar
from shotsift.cli.status import bank_lines
from shotsift.cli.text import say
from shotsift.concepts import lists
from shotsift.concepts.defaults import IMAGENET, built_in_banks
from shotsift.concepts.methods import ACTIONS, OBJECTS, SCENES
from shotsift.config.groups import ModelSettings, PipelineSettings
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.index.files import ArrayDict
from shotsift.index.store import Index
from shotsift.indexer.following import follow_all
from shotsift.indexer.service import Indexer
from shotsift.v1.records_pb2 import Bank

_METHODS = {"objects": OBJECTS, "actions": ACTIONS, "scenes": SCENES}
_PLACES_SHOWN = 20

EXAMPLES = """
shotsift banks add studio words.txt
shotsift banks apply studio
shotsift banks remove studio
"""
_ADD_EXAMPLES = """
shotsift banks add studio words.txt
shotsift banks add places365 categories_places365.txt
shotsift banks add in21k --network timm/vit_base_patch16_224.augreg_in21k
"""
_BACKFILL = ("threads", *SCORING, "preset", "all_frames", *WRITING, *INDEX)


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, *INDEX)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    add = actions.add_parser(
        "add", help="add a bank from a category list or a classifier", examples=_ADD_EXAMPLES
    )
    add.add_argument("name", metavar="NAME", help="the bank's name, or imagenet1000 alone")
    add.add_argument("list", nargs="?", type=Path, metavar="LIST", help="a concept a line")
    add.add_argument("--kind", choices=_METHODS, help="what the list holds, if not clear")
    add.add_argument(
        "--with-imagenet", action="store_true", help="and ImageNet's objects, as Hybrid1183 has"
    )
    add.add_argument("--network", metavar="NAME", help="such as timm/resnet50.a1_in1k")
    add_file(add, "--weights-file", "the network's weights, in place of a download")
    add_file(add, "--labels", "the network's labels, in the order of its outputs")
    add.add_argument(
        "--separate", action="store_true", help="leave it to extractors that name it in --banks"
    )
    add_settings(add, *_BACKFILL)
    for action, summary, settings in [
        ("apply", "score the shots that lack a bank", _BACKFILL),
        ("remove", "take a bank and its scores out of the index", INDEX),
    ]:
        command = actions.add_parser(action, help=summary, examples=EXAMPLES)
        command.add_argument("name", metavar="NAME")
        add_settings(command, *settings)


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    if arguments.action == "add":
        return _add(arguments, settings)
    with open_shards(settings) as shards:
        index = shards.home
        if not arguments.action:
            parts = [each.read(lambda snapshot: describe(snapshot, None, {})) for each in shards]
            lines = bank_lines(merged_status(parts))
            print("\n".join(lines[1:]) or "The index has no banks yet.")
            return 0
        name = arguments.name.lower()
        if arguments.action == "remove":
            if not Indexer(index).drop_banks(lambda bank: bank.name == name):
                raise BadInputError(f"the index has no bank {name!r}")
            follow_all(shards)
            say(f"{name}: removed")
            return 0
        for bank in (*index.snapshot().added_banks, *built_in_banks()):
            if bank.name == name:
                return apply(bank, index, settings)
    raise BadInputError(f"the index has no bank {name!r}")


def apply(bank: Bank, index: Index, settings: PipelineSettings) -> int:
    from shotsift.app.one_process import apply_bank

    with progress_bar("shots") as show:
        unreached = apply_bank(bank, settings, index, show, lambda text: say(f"warning: {text}"))
    with closing(shards_of(settings, index)) as shards:
        scored = sum(each.shots_by_bank.get(bank_key(bank), 0) for each in shards.snapshots())
    say(f"{bank.name}: concepts: {len(bank.concepts):,}, shots scored: {scored:,}")
    for place, shots in list(unreached.items())[:_PLACES_SHOWN]:
        say(f"warning: {place}: shots that could not be reached: {shots:,}")
    if unreached:
        say(
            f"warning: {sum(unreached.values()):,} shots lack this bank, as their pictures are "
            f"gone or changed; if they come back, run shotsift banks apply {bank.name}"
        )
    return 0


def _add(arguments: Namespace, settings: PipelineSettings) -> int:
    bank, arrays = _make(arguments)
    say(f"{bank.name}: it starts with {', '.join(c.name for c in bank.concepts[:3])}")
    bank.separate = arguments.separate
    with open_index(settings, create=True) as index:
        if bank.name != IMAGENET and bank_key(bank) not in index.snapshot().banks:
            arrays |= _embedded(settings, bank)
        Indexer(index).add_bank(bank, arrays)
        return apply(bank, index, settings)


def _make(arguments: Namespace) -> tuple[Bank, ArrayDict]:
    if arguments.name.lower() == IMAGENET and not (arguments.list or arguments.network):
        bank = Bank()
        bank.CopyFrom(built_in_banks()[-1])
        return bank, {}
    name = building.checked_name(arguments.name)
    if bool(arguments.list) == bool(arguments.network):
        raise BadInputError("give either a list of concepts or --network")
    if arguments.network:
        if arguments.kind or arguments.with_imagenet:
            raise BadInputError("--kind and --with-imagenet are for a list, not a network")
        return building.classifier_bank(
            name, arguments.network, arguments.weights_file, arguments.labels, _note
        )
    if arguments.weights_file or arguments.labels:
        raise BadInputError("--weights-file and --labels go with --network")
    concepts = lists.read_list(arguments.list, _METHODS.get(arguments.kind), _note)
    if arguments.with_imagenet:
        concepts = lists.with_imagenet(concepts)
    return building.list_bank(name, concepts), {}


def _note(message: str) -> None:
    say(f"note: {message}")


def _embedded(settings: ModelSettings, bank: Bank) -> ArrayDict:
    with progress_bar("names") as show:

        def track(starts: range) -> Iterator[int]:
            for start in starts:
                show(start, starts.stop)
                yield start

        return building.embed_names(settings, bank, track)
