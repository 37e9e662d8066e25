"""shotsift dead-letters"""

import json
from argparse import Namespace

from shotsift.app.storage import open_kafka
from shotsift.cli.text import print_table, say
from shotsift.config.groups import KafkaSettings
from shotsift.runtime.dead_letters import DeadLetters
from shotsift.runtime.lifecycle import Lifecycle


def run(arguments: Namespace, settings: KafkaSettings) -> int:
    with open_kafka(settings) as cluster:
        letters = DeadLetters(cluster, Lifecycle(patient=False))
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
        print_table(header, [[str(cell) for cell in row] for row in rows])
    else:
        say("there are no dead letters")
    return 0
