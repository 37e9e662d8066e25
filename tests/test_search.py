import math
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scores import bank, registration, scored, scores_of, scratch_index, search

from shotsift.concepts import idf
from shotsift.core.errors import BadInputError
from shotsift.core.limits import FUSIONS
from shotsift.index.snapshot import Snapshot
from shotsift.indexer.service import Indexer
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.top import Ordering, TopK
from shotsift.v1.records_pb2 import Location

BANK = bank("things", "man", "bookcase, bookshelf", "traffic light", "glass", "glasses")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def index():
    """Three sources of ten random shots, partly sealed."""
    random = np.random.default_rng(1)
    sources = {
        "a": {"channel": "One", "aired_at": NOON, "locations": [Location(path=b"/tv/news/a.ts")]},
        "b": {"channel": "Two", "locations": [Location(path=b"/tv/newsreel/b.ts")]},
        "c": {},
    }
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=12)
        indexer.register(registration(BANK))
        for number in range(1, 11):
            for name, fields in sources.items():
                frames = [[0, 0, 100], [number * 10, 100 - number * 10, 50]]
                pair = BANK, random.normal(size=5)
                indexer.store([scored(number, pair, source=name, embedding=frames, **fields)])
        yield index


@pytest.mark.parametrize(
    ("fusion", "man", "bookcase", "expected"),
    [
        ("product", 0.70, 0.10, 0.07),
        ("product", 0.40, 0.30, 0.12),
        ("weighted-product", 0.90, 0.70, 0.04),
        ("weighted-product", 0.70, 0.90, 0.21),
        ("sum", 0.70, 0.10, 0.80),
        ("sum", 0.40, 0.30, 0.70),
        ("weighted-sum", 0.90, 0.70, 7.53),
        ("weighted-sum", 0.70, 0.90, 8.79),
    ],
)
def test_the_papers_worked_examples(monkeypatch, fusion, man, bookcase, expected):
    monkeypatch.setattr(idf.IdfTable, "weight", staticmethod({"man": 1.97, "bookcase": 8.23}.get))
    pair = bank("pair", "man", "bookcase")
    with scratch_index() as index:
        indexer = Indexer(index)
        indexer.register(registration(pair))
        rows = [[0, 0], [1, 1], [man, bookcase]]
        indexer.store([scored(number, (pair, row)) for number, row in enumerate(rows, 1)])
        assert (
            round(scores_of(index, "man and bookcase", fusion=fusion, weights="coco")["a3"], 2)
            == expected
        )


def test_weights_are_near_the_papers():
    assert idf.IdfTable().weight("man") == pytest.approx(1.97, abs=0.1)
    assert idf.IdfTable().weight("Bookcases") == pytest.approx(8.23, abs=0.1)
    assert (
        idf.IdfTable().weight("man at a bookcase")
        == idf.IdfTable().weight("bookcase")
        < idf.IdfTable().weight("zxqv")
    )


@pytest.mark.parametrize("fusion", FUSIONS)
def test_the_score_is_the_formula_over_the_terms(index, fusion):
    hits = search(index, '(bookcase or man) and not glass and "axis 0"', fusion=fusion).hits
    assert len(hits) == 30
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        bookcase, man, glass, phrase = hit.terms
        parts = [
            (max(bookcase.score, man.score), min(bookcase.weight, man.weight)),
            (1 - glass.score, glass.weight),
            (phrase.score, phrase.weight),
        ]
        expected = {
            "product": math.prod(s for s, _ in parts),
            "weighted-product": math.prod(s**w for s, w in parts),
            "sum": sum(s for s, _ in parts),
            "weighted-sum": sum(w * s for s, w in parts),
        }[fusion]
        assert hit.score == pytest.approx(expected, rel=1e-12)
        assert [term.negated for term in hit.terms] == [False, False, True, False]
        assert (man.weight != 1) == fusion.startswith("weighted")


def test_a_weight_is_the_rarity_in_the_index_of_what_is_asked_for(index):
    hits = search(index, 'man and not glass and "axis 0"').hits
    man, glass, phrase = np.mean([[term.score for term in hit.terms] for hit in hits], axis=0)
    expected = -np.log([man, 1 - glass, phrase])
    assert [term.weight for term in hits[0].terms] == pytest.approx(expected, abs=0.005)


def test_an_and_under_or_is_not_weighted(index):
    for hit in search(index, "(man and glass) or bookcase").hits:
        man, glass, bookcase = hit.terms
        assert hit.score == max(man.score * glass.score, bookcase.score)
        assert {term.weight for term in hit.terms} == {1}


@pytest.mark.parametrize(
    ("keyword", "concept"),
    [
        ("BookShelves", "bookcase"),
        ("men", "man"),
        ("Traffic-Lights", "traffic light"),
        ("traffic lights", "traffic light"),
        ("glasses", "glasses"),
        ("bookcase?", "bookcase"),
    ],
)
def test_names_synonyms_and_plurals(index, keyword, concept):
    assert search(index, keyword).hits[0].terms[0].concept == concept
    assert scores_of(index, f"{keyword} and glass") == scores_of(index, f'"{concept}" and glass')


def test_a_phrase_takes_its_best_frame_and_is_normalized_over_the_index(index):
    cosines = np.array([n / math.hypot(n, 10 - n, 5) for n in range(1, 11)])
    expected = (cosines - cosines.min()) / np.ptp(cosines)
    found = scores_of(index, "axis 0")
    assert [found[f"b{n}"] for n in range(1, 11)] == pytest.approx(expected, abs=1e-6)
    assert search(index, "axis 0").hits[0].terms[0].bank is None


@pytest.mark.parametrize(
    ("filters", "shots"),
    [
        ({"channels": "one"}, {f"a{n}" for n in range(1, 11)}),
        ({"channels": ["One", "Two"], "folders": "/tv/newsreel/"}, {f"b{n}" for n in range(1, 11)}),
        ({"folders": "/tv/news"}, {f"a{n}" for n in range(1, 11)}),
        ({"folders": "/video/c.mp4"}, {f"c{n}" for n in range(1, 11)}),
        ({"since": NOON + timedelta(seconds=8.5)}, {"a9", "a10"}),
        (
            {"since": NOON + timedelta(seconds=1), "until": NOON + timedelta(seconds=3)},
            {"a2", "a3"},
        ),
        ({"channels": "Three"}, set()),
    ],
)
def test_filters_choose_shots_and_change_no_score(index, filters, shots):
    everything = scores_of(index, "man")
    assert scores_of(index, "man", **filters) == {shot: everything[shot] for shot in shots}


def test_a_time_filter_says_what_it_cannot_judge(index):
    results = search(index, "man", since=NOON)
    assert results.notes == ["sources left out for having no air time (see index --aired-at): 2"]
    assert {hit.aired_at - timedelta(seconds=hit.start) for hit in results.hits} == {NOON}


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"limit": 10_001}, {"fusion": "max"}, {"since": NOON, "until": NOON}]
)
def test_bad_options_are_refused(index, options):
    with pytest.raises(BadInputError):
        search(index, "man", **options)


@given(
    st.lists(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.integers(0, 3)), min_size=1)),
    st.integers(1, 8),
)
def test_top_k_equals_a_full_sort(segments, limit):
    class Part:
        def __init__(self, shots):
            self.scores, stored = np.array(shots, float).T
            self.table = SimpleNamespace(arrays={"stored": stored}, oldest_micros=stored.min())

    parts = [*map(Part, segments)]
    snapshot = SimpleNamespace(segments=parts, segment_numbers={p: n for n, p in enumerate(parts)})
    snapshot.split = lambda places: Snapshot.split(snapshot, places)
    top = TopK(Ordering(snapshot), limit)
    for number in [*range(1, len(parts), 2), *range(0, len(parts), 2)]:
        rows = np.flatnonzero(parts[number].scores >= top.least_score(parts[number]))
        top.add(ScoredShots.of(number, rows, parts[number].scores[rows], {}))
    known = [
        (-score, stored, number, row)
        for number, shots in enumerate(segments)
        for row, (score, stored) in enumerate(shots)
    ]
    assert top.best().places[:, 0].tolist() == [[*shot[2:]] for shot in sorted(known)[:limit]]
