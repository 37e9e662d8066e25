"""Pages show every shot once, whatever arrives or goes meanwhile."""

import json
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from filling import command, fill
from scores import MODEL, bank, engine, scored, scratch_index

from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.indexer.service import Indexer
from shotsift.v1.pipeline_pb2 import Registration

BANK, LATE = bank("things", "a", "b"), bank("late", "c")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
LOOKS = np.random.default_rng(0).integers(-999, 999, (2000, 1, 64))
ORDERS = ["score", "newest", "oldest"]


@pytest.fixture
def index():
    with scratch_index() as index:
        Indexer(index).register(Registration(model=MODEL, embedding_width=64, banks=[BANK, LATE]))
        for hour in range(4):
            air(index, hour)
        yield index


def air(index, hour, spread=1, late=True):
    """Two channels at once, so that times tie. Some footage is repeated soon, and some seldom."""
    random, messages = np.random.default_rng(hour + 100), []
    for channel in "xy":
        for number in range(1, 101):
            look = random.choice([random.integers(5), random.integers(60), random.integers(2000)])
            scores = np.random.default_rng(look).normal(size=3) * spread
            pairs = [(BANK, scores[:2]), (LATE, scores[2:])][: 1 + late]
            facts = {"channel": channel, "aired_at": NOON + timedelta(hours=hour)}
            looks = LOOKS[look].tolist()
            messages.append(
                scored(
                    number,
                    *pairs,
                    source=f"{channel}{hour}-",
                    embedding=looks,
                    captions=[],
                    **facts,
                )
            )
    for start in range(0, len(messages), 50):
        Indexer(index, segment_shots=150).store(messages[start : start + 50])


def ask(index, query="a and b", compile_from=10**9, **options):
    request = search_request(query, **{"min_confidence": 0, "limit": 24} | options)
    return Results.from_response(engine(index, compile_from=compile_from).search(request))


def pages(index, between=lambda number: None, **options):
    found = [ask(index, **options)]
    while found[-1].more:
        between(len(found))
        found.append(ask(index, cursor=found[-1].next_cursor, **options))
    return [hit for page in found for hit in page.hits]


def ids(hits):
    return [shot.shot_id for hit in hits for shot in (hit, *hit.repeats)]


@pytest.mark.parametrize("order", ORDERS)
def test_grouped_pages_have_every_shot_once(index, order):
    options = {"order": order, "group_repeats": True}
    whole = ask(index, limit=10_000, **options).hits
    assert len(whole) < 500 and len(set(ids(whole))) == len(ids(whole)) == 800
    options["limit"] = 70
    assert pages(index, **options) == whole
    offsets = range(0, len(whole), 70)
    assert [hit for at in offsets for hit in ask(index, offset=at, **options).hits] == whole


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "options", [{}, {"group_repeats": True}, {"compile_from": 0}, {"query": "a then b"}]
)
def test_new_shots_change_no_later_page(index, order, options):
    whole = ask(index, limit=10_000, order=order, **options).hits

    def arrive(page):
        if page < 3:
            air(index, [9, -9][page - 1], spread=3)

    found = pages(index, arrive, order=order, limit=100, **options)
    assert [hit.rank for hit in found] == [hit.rank for hit in whole]
    if order == "score":  # Sealing rounds the tail's scores.
        assert [hit.score for hit in found] == pytest.approx([h.score for h in whole], abs=0.02)
    else:
        assert ids(found) == ids(whole)


@pytest.mark.parametrize("limit", [150, 250])
def test_a_removal_makes_no_page_skip_a_shot(index, limit):
    whole = ids(ask(index, order="oldest", limit=10_000).hits)
    remove = Indexer(index).remove
    found = pages(
        index,
        lambda _: remove(lambda s: s.sources.keys() & {"x0-", "y0-"}),
        order="oldest",
        limit=limit,
    )
    assert ids(found) == whole[:limit] + whole[max(limit, 200) :]


@pytest.mark.parametrize("is_grouped", [False, True])
def test_late_scores_bring_no_shown_shot_back(index, is_grouped):
    air(index, 9, late=False)
    options = {"query": "c", "order": "newest", "group_repeats": is_grouped}
    first = ask(index, **options)
    air(index, 9)
    second = ask(index, cursor=first.next_cursor, **options)
    assert len(second.hits) == 24
    assert max(hit.aired_at for hit in second.hits) <= first.hits[-1].aired_at


def test_a_cursor_serves_only_its_own_search(index):
    cursor = ask(index).next_cursor
    assert [hit.rank for hit in ask(index, cursor=cursor, limit=2, offset=1).hits] == [26, 27]
    for changes in {"query": "b and a"}, {"channels": "x"}, {"cursor": cursor[4:]}, {"cursor": "é"}:
        with pytest.raises(BadInputError, match="start from the first page"):
            ask(index, **{"cursor": cursor} | changes)


def test_the_command_line_pages_by_the_cursor_that_it_prints(settings, capsys):
    fill(settings)
    cursor, shown = ["start"], []
    while cursor:
        assert command(settings, "search", "cat", "--json", "--limit=8", "--cursor", *cursor) == 0
        output = capsys.readouterr()
        shown += map(json.loads, output.out.splitlines())
        cursor = re.findall(r"--cursor (\S+)", output.err)
        fill(settings, "z")
    assert [hit["rank"] for hit in shown] == [*range(1, 21)]
    assert [hit["shot_id"] for hit in shown] == [f"{s}{n}" for s in "ba" for n in range(10, 0, -1)]


def test_ties_are_not_lost_with_the_cursors_last_hit(index):
    first = ask(index, 'not said:"anything"', limit=100)
    Indexer(index).remove(lambda _: {first.hits[-1].source_id})
    rest = ask(index, 'not said:"anything"', limit=10_000, cursor=first.next_cursor)
    assert len({*ids(first.hits), *ids(rest.hits)}) == 800
