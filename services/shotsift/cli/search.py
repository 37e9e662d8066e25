"""Searches for one query or for a file of topics, and prints or exports the hits."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.cli.connection import matching_options, open_api
from shotsift.cli.hits import print_hits
from shotsift.cli.lists import EXPORT_HELP, export_hits
from shotsift.cli.options import (
    LOOKING,
    QUERYING,
    SELECTION,
    WORDS,
    add_file,
    add_json,
    add_period,
    add_picture_as,
    add_query,
    add_repeatable,
    add_second_look,
    add_settings,
    read_pictures,
)
from shotsift.cli.text import printable, say
from shotsift.cli.timeline import list_shots
from shotsift.client import Results
from shotsift.client.api import Api
from shotsift.client.requests import SearchOptions, search_request
from shotsift.config.groups import SearchSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, ORDERS, RUN_DEPTH
from shotsift.evaluation.runs import TopicResult, xml_run
from shotsift.evaluation.topics import read_topics
from shotsift.v1.query_pb2 import TrainConceptRequest

EXAMPLES = """
shotsift search 'podium and flag and not crowd'
shotsift search 'a firefighter carrying a hose' --channel news --since 2026-03-01
shotsift search --picture logo.png --export hits.csv
shotsift search --channel news --since yesterday --until today
shotsift search --file evening.mxf
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_query(parser, "*")
    add_file(parser, "--topics", "run each `NUMBER text` line")
    add_json(parser, "print an object a line")
    parser.add_argument(
        "--format", choices=["table", "json", "trec", "xml"], help="how to print the hits"
    )
    parser.add_argument(
        "--run-name", default="shotsift", metavar="NAME", help="the name in a TREC run"
    )
    add_file(parser, "--export", EXPORT_HELP)
    parser.add_argument(
        "--file", dest="folder", action="append", metavar="FILE", help="only this indexed file"
    )
    parser.add_argument(
        "--overlaps", action="store_true", help="with no query: list overlapping recordings too"
    )
    add_period(parser)
    parser.add_argument(
        "--sort", choices=ORDERS, default=ORDERS[0], help="by time, it lists only matches"
    )
    parser.add_argument("--offset", type=int, default=0, metavar="N", help="skip this many hits")
    parser.add_argument(
        "--cursor", default="", metavar="TEXT", help="`start`, or the last page's cursor"
    )
    parser.add_argument("--group-repeats", action="store_true", help="list airings under one hit")
    parser.add_argument(
        "--within", type=float, default=0, metavar="SECONDS", help="for `A then B`; 30 by default"
    )
    add_second_look(parser, "and re-rank the first N hits")
    add_repeatable(parser, "--like", "SHOT", "a shot's id, as a right example")
    add_repeatable(parser, "--unlike", "SHOT", "a shot's id, as a wrong example")
    add_repeatable(parser, "--picture", "FILE", "a picture, as a right example", Path)
    add_picture_as(parser)
    parser.add_argument("--save-concept", metavar="NAME", help="train a concept from the examples")
    parser.add_argument(
        "--replace", action="store_true", help="let --save-concept replace a concept of that name"
    )
    add_settings(parser, "fusion", "weights", "limit", *SELECTION, *WORDS, *LOOKING, *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    options = _options(arguments, settings)
    is_asked = bool(arguments.query or options["like"])
    filters = arguments.channel, arguments.folder, arguments.title, arguments.since, arguments.until
    if (is_asked and arguments.topics) or not (is_asked or arguments.topics or any(filters)):
        raise BadInputError(
            "give a query, an example with --like or --picture, or --topics FILE; "
            "or list shots with --channel or --file"
        )
    if arguments.topics:
        if arguments.export or arguments.save_concept or arguments.cursor:
            raise BadInputError("--export, --save-concept and --cursor are for one query")
        topics = read_topics(arguments.topics)
        with open_api(settings) as api:
            return _run_topics(api, topics, options, arguments)
    if arguments.format in ("trec", "xml"):
        raise BadInputError(f"--format {arguments.format} needs --topics FILE")
    if not is_asked:
        with open_api(settings) as api:
            list_shots(api, arguments, settings.limit)
        return 0
    request = search_request(" ".join(arguments.query), **options)
    with open_api(settings) as api:
        if name := arguments.save_concept:
            trained = api.TrainConcept(
                TrainConceptRequest(name=name, examples=request.examples, replace=arguments.replace)
            )
            say(f"{name}: saved, with a cross-validated accuracy of {trained.accuracy:.3f}")
        if arguments.export:
            export_hits(api, request, arguments.export)
        else:
            results = Results.from_response(api.Search(request))
            print_hits(results, arguments.format)
            _print_notes(results)
            if arguments.cursor and results.more:
                say(f"the next page: --cursor {results.next_cursor}")
    return 0


def _options(arguments: Namespace, settings: SearchSettings) -> SearchOptions:
    depth = RUN_DEPTH if arguments.format in ("trec", "xml") else DEFAULT_RESULTS
    return {
        **matching_options(arguments, settings),
        "fusion": settings.fusion,
        "weights": settings.weights,
        "limit": settings.limit or depth,
        "offset": arguments.offset,
        "cursor": "" if arguments.cursor == "start" else arguments.cursor,
        "order": arguments.sort,
        "group_repeats": arguments.group_repeats,
        "within_seconds": arguments.within,
        "second_look": arguments.second_look,
        "like": [*arguments.like, *read_pictures(arguments)],
        "unlike": arguments.unlike,
        "picture_as": arguments.picture_as,
    }


def _run_topics(
    api: Api, topics: dict[str, str], options: SearchOptions, arguments: Namespace
) -> int:
    failed, answers, name = False, {}, printable(arguments.run_name) or "shotsift"
    for topic, query in topics.items():
        started = time.monotonic()
        try:
            response = api.Search(search_request(query, **options))
        except BadInputError as error:
            say(f"error: topic {topic}: {error}", lines=True)
            failed = True
            continue
        results = Results.from_response(response)
        failed |= bool(results.missing_shards)  # A run has no place to say what it lacks.
        if arguments.format == "xml":
            shot_ids = [hit.shot_id for hit in results.hits]
            answers[topic] = TopicResult(shot_ids, time.monotonic() - started)
        else:
            print_hits(results, arguments.format, topic, name)
        _print_notes(results, f"topic {topic}: ")
    if arguments.format == "xml":
        print(xml_run(answers, participant=name, description=f"shotsift, {options['fusion']}"))
    return int(failed)


def _print_notes(results: Results, label: str = "") -> None:
    for note in results.notes:
        say(f"note: {label}{note}")
    if results.shots_covered and not results.good_match:
        say(
            f"note: {label}{'no good match; these are the nearest' if results.hits else 'no match'}"
        )
    elif not (results.hits or results.notes):
        say(f"note: {label}no shot passes the filters")
