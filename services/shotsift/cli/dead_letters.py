"""Lists, replays or discards the messages that a cluster could not process."""

import json
from argparse import ArgumentParser, Namespace

from shotsift.cli.fitting import print_fitted
from shotsift.cli.options import KAFKA, add_json, add_settings
from shotsift.cli.text import say
from shotsift.config.groups import KafkaSettings

EXAMPLES = """
shotsift dead-letters --kafka kafka:9092
shotsift dead-letters --replay --kafka kafka:9092
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--replay", action="store_true", help="send them through again")
    parser.add_argument("--discard", action="store_true", help="delete them")
    add_json(parser, "print an object a line")
    add_settings(parser, "namespace", *KAFKA)


def run(arguments: Namespace, settings: KafkaSettings) -> int:
    from shotsift.app.storage import open_kafka
    from shotsift.runtime.dead_letters import DeadLetters
    from shotsift.runtime.lifecycle import Lifecycle

    with open_kafka(settings) as cluster:
        letters = DeadLetters(cluster, Lifecycle(retrying=False))
        if arguments.replay:
            say(f"messages replayed: {letters.replay()}")
            return 0
        if arguments.discard:
            say(f"messages discarded: {letters.discard()}")
            return 0
        header = ["time", "topic", "bytes", "reason"]
        rows = [
            (letter.set_aside_at.ToJsonString(), letter.topic, len(letter.value), letter.reason)
            for letter in letters.read()
        ]
    if arguments.format == "json":
        for row in rows:
            print(json.dumps(dict(zip(header, row, strict=True))))
    elif rows:
        print_fitted(header, [[str(cell) for cell in row] for row in rows])
    else:
        say("there are no dead letters")
    return 0
