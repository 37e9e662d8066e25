"""Prints hits as a table, as JSON or as a TREC run."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from shotsift.cli.fitting import print_fitted
from shotsift.cli.text import clock, printable
from shotsift.client import Hit, Results, Term
from shotsift.client.plain import lacking, to_json
from shotsift.core.limits import GOOD_MATCH
from shotsift.evaluation.runs import shown_id

PLACE_COLUMNS = ("source", "start", "end", "channel", "aired", "shot")


def print_hits(results: Results, form: str, topic: str | None = None, tag: str = "") -> None:
    if form == "json":
        for hit in results.hits:
            print(
                to_json(
                    vars(hit)
                    | ({"topic": topic} if topic else {})
                    | lacking(results.missing_shards)
                )
            )
    elif form == "trec":
        # A run is ranked by its scores, and after a second look the hits are not in their order.
        is_reranked = any(hit.second_look for hit in results.hits)
        for hit in results.hits:
            score = 1 / hit.rank if is_reranked else hit.score
            print(topic, 0, shown_id(hit.shot_id), hit.rank, score, shown_id(tag))
    elif results.hits:
        if topic:
            print(printable(f"Topic {topic}: {results.interpretation}"))
        header = ["rank", "confidence", "score", *PLACE_COLUMNS, "title", "concepts", "quote"]
        rows = [row for hit in results.hits for row in _rows(hit)]
        optional = ["concepts", "end", "score", *spare_columns(results.hits), "title"]
        print_fitted(header, rows, optional=optional, below=["quote"])


def spare_columns(hits: Sequence[Hit]) -> tuple[str, str]:
    """Either pair says where a shot is, so a narrow table can do without the rarer."""
    dated = sum(bool(hit.channel and hit.aired_at) for hit in hits)
    return ("start", "source") if 2 * dated > len(hits) else ("aired", "channel")


def shown_path(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def place_cells(hit: Hit) -> list[str]:
    times = clock(hit.start), clock(hit.end)
    return [
        shown_path(hit.source),
        *times,
        hit.channel or "",
        local_time(hit.aired_at),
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
    def cells(shot: Hit) -> list[str]:
        return [*place_cells(shot), shot.title or ""]

    marks = "weak" * (hit.confidence < GOOD_MATCH), look_cell(hit)
    confidence = " ".join([f"{hit.confidence:.2f}", *filter(None, marks)])
    scores = str(hit.rank), confidence, f"{hit.score:#.3g}"
    return [
        [*scores, *cells(hit), ", ".join(map(_term, hit.terms)), quote_cell(hit)],
        *(["then", "", "", *cells(later), "", quote_cell(later)] for later in hit.following),
        *(["again", "", "", *cells(repeat), "", ""] for repeat in hit.repeats),
    ]


def _term(term: Term) -> str:
    name = term.concept if term.bank or term.route == "field" else f'"{term.concept}"'
    said = re.sub(r'(~\d*)"$', r'"\1', name)  # A query has its ~ after the quotation marks.
    routes = {"examples": "the examples", "captions": f"said:{said}"}
    name = routes.get(term.route, name)
    return f"{'not ' if term.negated else ''}{name} {term.score:.2f} (weight {term.weight:.3g})"
