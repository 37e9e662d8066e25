"""Prints hits as a table, as JSON or as a TREC run."""

import os
import re

from shotsift.cli.text import clock, print_table, printable
from shotsift.client import Hit, Results, Term
from shotsift.client.plain import to_json
from shotsift.evaluation.runs import shown_id

PLACE_COLUMNS = ("source", "start", "end", "channel", "aired", "shot")


def print_hits(results: Results, form: str, topic: str | None = None, tag: str = "") -> None:
    if form == "json":
        for hit in results.hits:
            print(to_json(vars(hit) | ({"topic": topic} if topic else {})))
    elif form == "trec":
        # A run is ranked by its scores, and after a second look the hits are not in their order.
        is_reranked = any(hit.second_look for hit in results.hits)
        for hit in results.hits:
            score = 1 / hit.rank if is_reranked else hit.score
            print(topic, 0, shown_id(hit.shot_id), hit.rank, score, shown_id(tag))
    elif results.hits:
        if topic:
            print(printable(f"Topic {topic}: {results.interpretation}"))
        header = ["rank", "score", "confidence", *PLACE_COLUMNS, "concepts", "quote"]
        print_table(header, [row for hit in results.hits for row in _rows(hit)])


def place_cells(hit: Hit) -> list[str]:
    return [
        hit.source.removeprefix(os.path.realpath(os.curdir) + os.sep),
        clock(hit.start),
        clock(hit.end),
        hit.channel or "",
        f"{hit.aired_at.astimezone():%Y-%m-%d %H:%M:%S}" if hit.aired_at else "",
        hit.shot_id,
    ]


def look_cell(hit: Hit) -> str:
    look = hit.second_look
    return look.outcome if look and look.outcome != "not_needed" else ""


def quote_cell(hit: Hit) -> str:
    """Gives the hit's first quote, with when its marked words came and from which track."""
    if not hit.quotes:
        return ""
    quote, *others = hit.quotes
    when = (
        f"{quote.aired_at.astimezone():%H:%M:%S}" if quote.aired_at else clock(max(quote.marked, 0))
    )
    text = " ".join(quote.with_marks().split())
    return f"{when} {quote.track}: {text}" + (f" (and {len(others)} more)" if others else "")


def _rows(hit: Hit) -> list[list[str]]:
    scores = [str(hit.rank), f"{hit.score:#.3g}", f"{hit.confidence:.2f} {look_cell(hit)}".strip()]
    return [
        [*scores, *place_cells(hit), ", ".join(map(_term, hit.terms)), quote_cell(hit)],
        *(["then", "", "", *place_cells(later), "", quote_cell(later)] for later in hit.following),
        *(["again", "", "", *place_cells(repeat), "", ""] for repeat in hit.repeats),
    ]


def _term(term: Term) -> str:
    name = term.concept if term.bank or term.route == "field" else f'"{term.concept}"'
    said = re.sub(r'(~\d*)"$', r'"\1', name)  # A query has its ~ after the quotation marks.
    routes = {"examples": "the examples", "captions": f"said:{said}"}
    name = routes.get(term.route, name)
    return f"{'not ' if term.negated else ''}{name} {term.score:.2f} (weight {term.weight:.3g})"
