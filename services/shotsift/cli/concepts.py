"""Lists the concepts that could stand for a word, and lists and removes trained concepts."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from shotsift.cli.connection import open_api, selection_options
from shotsift.cli.fitting import print_fitted
from shotsift.cli.options import QUERYING, SELECTION, add_json, add_settings
from shotsift.cli.text import printable, say
from shotsift.client.calls.concepts import Concept
from shotsift.client.plain import lacking
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import DeleteConceptRequest, FindConceptsRequest

EXAMPLES = """
shotsift concepts podium
shotsift concepts 'fire engine' --banks objects
shotsift concepts --trained
shotsift concepts --remove 'studio b'
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("word", nargs="*", metavar="WORD")
    parser.add_argument("--trained", action="store_true", help="list the trained concepts")
    parser.add_argument("--remove", metavar="NAME", help="remove a trained concept")
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, "word_vectors", *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.word) + arguments.trained + bool(arguments.remove) != 1:
        raise BadInputError("give a word, or --trained, or --remove NAME")
    if arguments.remove:
        return _remove(printable(arguments.remove), settings)
    word = printable(" ".join(arguments.word))
    selection = search_request("", **selection_options(settings)).selection
    request = FindConceptsRequest(word=word, selection=selection, trained=arguments.trained)
    with open_api(settings) as api:
        answer = api.FindConcepts(request)
    found = [*map(Concept.of, answer.concepts)]
    if missing := ", ".join(map(str, answer.missing_shards)):
        say(f"note: the counts of shots lack these shards, which could not be reached: {missing}")
    if arguments.format == "json":
        for concept in found:
            print(json.dumps(asdict(concept) | lacking(answer.missing_shards)))
    elif found and arguments.trained:
        rows = [[c.concept, f"{c.shots:,}", _with_bank(c.replaces)] for c in found]
        print_fitted(["concept", "shots", "in place of"], rows)
    elif found:
        header = ["used", "concept", "bank", "found by", "similarity", "shots", "synonyms"]
        print_fitted(header, [_row(concept) for concept in found], optional=["shots"])
    if arguments.trained and not found:
        say("note: there are no trained concepts")
    elif word and not any(concept.chosen for concept in found):
        say(f"note: no concept is near enough to stand for {word!r}")
    return 0


def _remove(name: str, settings: Settings) -> int:
    with open_api(settings) as api:
        answer = api.DeleteConcept(DeleteConceptRequest(name=name))
    restored = answer.HasField("restored") and _with_bank(Concept.of(answer.restored))
    say(f"{name}: removed" + (f"; the name now finds {restored}" if restored else ""))
    return 0


def _with_bank(concept: Concept | None) -> str:
    return f"{concept.concept} ({concept.bank})" if concept else ""


def _row(concept: Concept) -> list[str]:
    return [
        "*" if concept.chosen else "",
        concept.concept,
        concept.bank,
        concept.route or "part of a name",
        "" if concept.similarity is None else f"{concept.similarity:.2f}",
        f"{concept.shots:,}",
        ", ".join(concept.synonyms),
    ]
