"""Lists the concepts that could stand for a word."""

import json
from argparse import ArgumentParser, Namespace

from shotsift.cli.connection import open_api, selection_options
from shotsift.cli.options import QUERYING, SELECTION, add_json, add_settings
from shotsift.cli.text import print_table, printable, say
from shotsift.client.requests import search_request
from shotsift.client.results import route_name
from shotsift.config.settings import Settings
from shotsift.v1.query_pb2 import FindConceptsRequest, FoundConcept

EXAMPLES = """
shotsift concepts podium
shotsift concepts 'fire engine' --banks objects
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("word", nargs="+", metavar="WORD")
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, "word_vectors", *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    word = printable(" ".join(arguments.word))
    request = FindConceptsRequest(
        word=word, selection=search_request("", **selection_options(settings)).selection
    )
    with open_api(settings) as api:
        found = api.FindConcepts(request).concepts
    if arguments.format == "json":
        for concept in found:
            print(json.dumps(_record(concept)))
    elif found:
        header = ["used", "concept", "bank", "found by", "similarity", "shots", "synonyms"]
        print_table(header, [_row(concept) for concept in found])
    if not any(concept.chosen for concept in found):
        say(f"note: no concept is near enough to stand for {word!r}")
    return 0


def _record(concept: FoundConcept) -> dict[str, object]:
    return {
        "concept": concept.name,
        "bank": concept.bank,
        "route": route_name(concept.route) or None,
        "similarity": concept.similarity if concept.HasField("similarity") else None,
        "shots": concept.shots,
        "synonyms": list(concept.synonyms),
        "chosen": concept.chosen,
    }


def _row(concept: FoundConcept) -> list[str]:
    return [
        "*" if concept.chosen else "",
        concept.name,
        concept.bank,
        route_name(concept.route) or "part of a name",
        f"{concept.similarity:.2f}" if concept.HasField("similarity") else "",
        f"{concept.shots:,}",
        ", ".join(concept.synonyms),
    ]
