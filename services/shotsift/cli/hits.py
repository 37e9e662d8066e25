"""Prints hits as a table, as JSON or as a TREC run."""

import json
import os
from datetime import datetime

from shotsift.cli.text import clock, print_table, printable
from shotsift.client import Hit, Results, Term
from shotsift.evaluation.runs import shown_id


def print_hits(results: Results, form: str, topic: str | None = None, tag: str = "") -> None:
    if form == "json":
        for hit in results.hits:
            print(json.dumps(vars(hit) | ({"topic": topic} if topic else {}), default=_plain))
    elif form == "trec":
        for hit in results.hits:
            print(topic, 0, shown_id(hit.shot_id), hit.rank, hit.score, shown_id(tag))
    elif results.hits:
        if topic:
            print(printable(f"Topic {topic}: {results.interpretation}"))
        header = ["rank", "score", "source", "start", "end", "channel", "aired", "concepts"]
        print_table(header, [_row(hit) for hit in results.hits])


def _plain(value: object) -> object:
    if not isinstance(value, datetime):
        return vars(value)
    return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _row(hit: Hit) -> list[str]:
    return [
        str(hit.rank),
        f"{hit.score:#.3g}",
        hit.source.removeprefix(os.path.realpath(os.curdir) + os.sep),
        clock(hit.start),
        clock(hit.end),
        hit.channel or "",
        f"{hit.aired_at.astimezone():%Y-%m-%d %H:%M:%S}" if hit.aired_at else "",
        ", ".join(map(_term, hit.terms)),
    ]


def _term(term: Term) -> str:
    name = term.concept if term.bank else f'"{term.concept}"'
    name = "the sentence" if term.route == "sentence" else name
    return f"{'not ' if term.negated else ''}{name} {term.score:.2f} (weight {term.weight:.3g})"
