import sqlite3
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scores import bank, registration, scored, scores_of, scratch_index, seal, search

from shotsift.app.storage import open_index
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.indexer.service import Indexer
from shotsift.storage.file_store import FolderStore

ANIMALS, PLACES = bank("animals", "cat", "dog"), bank("places", "beach")
STEP = 1 / 255


@pytest.fixture
def index(settings):
    with open_index(settings, create=True) as index:
        yield index


@pytest.fixture
def indexer(index):
    indexer = Indexer(index)
    indexer.register(registration(ANIMALS, PLACES))
    return indexer


def normalized(column):
    span = np.ptp(column)
    return (column - column.min()) / span if span else np.full(len(column), 0.5)


@st.composite
def deliveries(draw):
    """A table of scores, and its units in any order, with repeats and seals among them."""
    value = st.floats(-1000, 1000, width=32) | st.sampled_from([0.0, 0.25])
    table = draw(st.lists(st.tuples(value, value, value), min_size=1, max_size=12))
    units = [(row, b) for row in range(len(table)) for b in ("animals", "places")]
    extras = draw(st.lists(st.sampled_from([*units, *["seal"] * len(units)]), max_size=12))
    order = draw(st.permutations(units + extras))
    return np.array(table), order, draw(st.integers(1, 5)), draw(st.integers(1, 13))


@given(deliveries())
@examples(max_examples=60)
def test_any_arrival_order_gives_the_scores_of_normalizing_at_once(delivery):
    table, order, batch_size, segment_shots = delivery
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=segment_shots)
        indexer.register(registration(ANIMALS, PLACES))
        batch = []
        for unit in order:
            if unit != "seal":
                row, name = unit
                pair = (ANIMALS, table[row, :2]) if name == "animals" else (PLACES, table[row, 2:])
                batch.append(scored(row + 1, pair, source="ab"[row % 2]))
            if unit == "seal" or len(batch) == batch_size:
                indexer.store(batch)
                batch = []
            if unit == "seal":
                seal(index)
        indexer.store(batch)

        ids = [f"{'ab'[row % 2]}{row + 1}" for row in range(len(table))]
        for concept, column in zip(["cat", "dog", "beach"], table.T, strict=True):
            found = search(index, concept).hits
            assert sorted(hit.shot_id for hit in found) == sorted(ids)
            expected = dict(zip(ids, normalized(column), strict=True))
            assert {h.shot_id: h.score for h in found} == pytest.approx(expected, abs=STEP * 0.501)
        assert {r.shots for r in index.snapshot().ranges.values()} == {len(table)}


@given(st.integers(0, 2**32), st.integers(1, 20), st.sampled_from("abc"))
@examples(max_examples=25)
def test_removing_a_source_recomputes_the_range(seed, segment_shots, removed):
    random = np.random.default_rng(seed)
    values = {f"{s}{n}": random.normal(size=2) for n in range(1, 7) for s in "abc"}
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=segment_shots)
        indexer.register(registration(ANIMALS))
        for shot, scores in values.items():
            indexer.store([scored(int(shot[1]), (ANIMALS, scores), source=shot[0])])
        indexer.remove(lambda _: {removed})

        kept = {shot: scores[0] for shot, scores in values.items() if shot[0] != removed}
        expected = dict(zip(kept, normalized(np.array([*kept.values()])), strict=True))
        # Scores were rounded while the range was still wider.
        widening = np.ptp([scores[0] for scores in values.values()]) / np.ptp([*kept.values()])
        found = scores_of(index, "cat")
        assert found == pytest.approx(expected, abs=2 * STEP * widening)
        assert (min(found.values()), max(found.values())) == (0, 1)
        for shot in kept:
            segment, row = index.snapshot().locate((shot[0], int(shot[1])))
            assert segment.table.thumbnail(row).endswith(shot.encode())


@pytest.mark.parametrize("sealed", [False, True])
def test_the_first_write_wins(index, indexer, sealed):
    indexer.store([scored(n, (ANIMALS, [n, 0])) for n in (1, 2, 3)])
    if sealed:
        seal(index)
    before = index.snapshot()
    indexer.store([scored(2, (ANIMALS, [99, 99]))])
    assert index.snapshot() is before
    assert scores_of(index, "cat") == pytest.approx({"a1": 0, "a2": 0.5, "a3": 1}, abs=STEP)


def test_a_concept_that_never_varies_scores_one_half(index, indexer):
    indexer.store([scored(n, (ANIMALS, [n, 7])) for n in (1, 2)])
    assert scores_of(index, "dog") == {"a1": 0.5, "a2": 0.5}
    seal(index)
    assert scores_of(index, "dog and cat", fusion="product") == {"a1": 0, "a2": 0.5}


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((ANIMALS, [np.nan, 0]), "not finite"),
        ((ANIMALS, [0, np.inf]), "not finite"),
        ((ANIMALS, [1, 2, 3]), "wrong number"),
        ((bank("animals", "cat", "cow"), [1, 2]), "does not know the bank"),
    ],
)
def test_unfit_scores_never_reach_the_index(index, indexer, pair, cause):
    with pytest.raises(BadInputError, match=cause):
        indexer.store([scored(1, (ANIMALS, [1, 2])), scored(2, pair)])
    assert not index.snapshot().segments
    assert not index.snapshot().ranges


def test_two_models_are_never_mixed(indexer):
    with pytest.raises(ShotsiftError, match="made with test-model, not other"):
        indexer.register(registration(model="other"))
    message = scored(1, embedding=[[1, 0, 0]])
    message.model = "other"
    with pytest.raises(BadInputError, match="from other"):
        indexer.store([message])


def test_a_later_format_is_refused(settings, indexer):
    with sqlite3.connect(settings.data / "catalog.sqlite") as database:
        database.execute("UPDATE entries SET value = ? WHERE key = 'meta/format'", (b"4",))
    with open_index(settings) as later, pytest.raises(ShotsiftError, match=r"format 4.*upgrade"):
        later.snapshot()


def test_a_revised_bank_strands_no_shot(index, indexer):
    revised = bank("animals", "cow", "cat")
    indexer.store([scored(1, (ANIMALS, [0, 5])), scored(2, (ANIMALS, [1, 6]))])
    seal(index)
    indexer.register(registration(revised))
    indexer.store([scored(3, (revised, [9, 4]))])

    assert scores_of(index, "cat") == {"a1": 0, "a2": 0.25, "a3": 1}
    assert scores_of(index, "dog") == {"a1": 0, "a2": 1}
    for query in ("cow", "not cow", "cat or cow"):
        results = search(index, query)
        assert [hit.shot_id for hit in results.hits] == ["a3"]
        assert (results.shots_covered, results.shots_searched) == (1, 3)
        assert "2 of 3 shots were left out" in results.notes[0]


def test_one_column_never_mixes_methods(index, indexer):
    rescaled = bank("animals", "cat", "dog", method="another")
    indexer.register(registration(rescaled))
    indexer.store([scored(1, (ANIMALS, [0, 0])), scored(2, (ANIMALS, [1, 1]))])
    indexer.store([scored(3, (rescaled, [500, 0]))])
    assert scores_of(index, "cat") == {"a1": 0, "a2": 1}


def test_a_failed_seal_leaves_the_index_whole(settings, index, indexer, monkeypatch):
    indexer.store([scored(n, (ANIMALS, [n, 0])) for n in (1, 2)])
    write, written = FolderStore.add, []

    def fill_the_disk(self, pieces):
        if written:
            raise ShotsiftError("No space left on device")
        written.append(write(self, pieces))
        return written[-1]

    monkeypatch.setattr(FolderStore, "add", fill_the_disk)
    with pytest.raises(ShotsiftError, match="No space"):
        seal(index)
    assert scores_of(index, "cat") == {"a1": 0, "a2": 1}
    assert not list((settings.data / "segments").iterdir())


def test_a_reader_survives_a_segment_being_rewritten(settings, index, indexer):
    indexer.store([scored(1, (ANIMALS, [1, 0]), source=s) for s in "ab"])
    seal(index)

    def read(snapshot):
        if "a" in snapshot.sources:
            indexer.remove(lambda _: {"a"})
            indexer.compact()
        return snapshot.segments[0].table.shot(0).shot_id

    with open_index(settings) as reader:
        assert reader.read(read) == "b1"


def test_two_writers_lose_and_double_nothing(settings, index, indexer):
    def write(source):
        with open_index(settings) as own:
            for number in range(1, 31):
                shots = [scored(number, (ANIMALS, [number, 0]), source=s) for s in (source, "c")]
                Indexer(own, segment_shots=7).store(shots)

    threads = [threading.Thread(target=write, args=(source,)) for source in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(hit.shot_id for hit in search(index, "cat").hits) == sorted(
        f"{source}{number}" for source in "abc" for number in range(1, 31)
    )
