"""The paths that only a large index takes, beside the plain ones."""

import threading
from unittest.mock import Mock, create_autospec

import faiss
import numpy as np
import pytest
from google.protobuf.timestamp_pb2 import Timestamp
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import MODEL, bank, engine, records_of, registration, scored, scratch_index, search

from shotsift.client.requests import search_request
from shotsift.core import parallel
from shotsift.core.errors import ShotsiftError
from shotsift.core.limits import FUSIONS
from shotsift.core.records import bank_key
from shotsift.index import fetching, mapping, quantized
from shotsift.indexer import merging
from shotsift.indexer.service import Indexer
from shotsift.indexer.tiers import next_merge
from shotsift.query.collect import wire
from shotsift.query.execute import candidates
from shotsift.query.execute.compiled import _Layout
from shotsift.query.execute.scorer import Scorer
from shotsift.query.terms import nearest
from shotsift.query.terms import vector as vector_term
from shotsift.query.terms.patterns import Phrase
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Caption

BANK, LATE = bank("things", "a", "b", "c", "flat"), bank("late", "d")


@pytest.fixture(scope="module")
def index():
    """Segments of several sizes, some of which have the second bank for only some shots."""
    random = np.random.default_rng(0)
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=100)
        indexer.register(registration(BANK, LATE))
        for source, shots in enumerate([2500, 130, 200, 100, 40]):
            draws = random.normal(size=(shots, 4)) ** 3
            indexer.store(
                [
                    scored(
                        n,
                        *[(BANK, [*draw[:3], 1]), (LATE, draw[3:])][: 2 - (source == 2 and n % 2)],
                        source=f"s{source}",
                        channel=f"c{source % 2}",
                    )
                    for n, draw in enumerate(draws, 1)
                ]
            )
        yield index


LITERALS = st.tuples(st.sampled_from(["", "not "]), st.sampled_from([*"abcd", "flat"])).map("".join)
GROUPS = st.lists(LITERALS, min_size=1, max_size=3).map(lambda some: f"({' or '.join(some)})")


@settings(max_examples=70)
@given(
    st.lists(GROUPS, min_size=1, max_size=4).map(" and ".join),
    st.sampled_from(FUSIONS),
    st.sampled_from([1, 7, 300, 5000]),
    st.sampled_from([(), "c0", "c1"]),
)
def test_the_compiled_loop_ranks_as_numpy_does(index, query, fusion, limit, channels):
    request = search_request(query, fusion=fusion, limit=limit, channels=channels)
    fast, plain = (engine(index, compile_from=shots).search(request) for shots in (0, 10**9))
    assert [hit.score for hit in fast.hits] == pytest.approx(
        [h.score for h in plain.hits], rel=1e-9
    )
    assert (fast.shots_searched, fast.shots_covered) == (plain.shots_searched, plain.shots_covered)
    # Rounding may break a tie at the last place either way.
    clear = [hit for hit in plain.hits if hit.score > plain.hits[-1].score * (1 + 1e-9)]
    assert list(fast.hits[: len(clear)]) == clear


def test_the_compiled_loop_is_what_answers(index, monkeypatch):
    from shotsift.query.execute import kernel

    monkeypatch.delattr(kernel, "best_rows")
    with pytest.raises(AttributeError):
        engine(index, compile_from=0).search(search_request("a and b"))


def test_loading_the_loop_leaves_a_search_nothing_to_compile(index):
    from shotsift.query.execute import kernel

    service = engine(index, compile_from=0)
    service.load()
    service.search(search_request("a and not b", channels="c0"))
    assert len(kernel.best_rows.signatures) == len(kernel.floats_at.signatures) == 1


def shots_of(source, numbers):
    return [
        scored(
            n,
            (BANK, [n, -n, n % 3, 1]),
            source=source,
            embedding=[[n, 1, 2]] * (1 + n % 2),
            captions=[Caption(text=f"word{n}")],
        )
        for n in numbers
    ]


def contents(index):
    records = records_of(index.snapshot())
    return {r.key: (r.shot, r.thumbnail, r.layers["embeddings"].tolist()) for r in records}


def test_merging_keeps_every_shot_and_moves_no_score_by_more_than_a_step():
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=2)
        indexer.register(registration(BANK))
        for number in reversed(range(1, 19)):
            indexer.store(shots_of("b", [number]) + shots_of("a", [number + 50]))
        before, scores = contents(index), {h.shot_id: h.score for h in search(index, "a").hits}
        indexer.compact()
        assert [segment.table.size for segment in index.snapshot().segments] == [32, 2, 2]
        assert contents(index) == before
        assert {h.shot_id: h.score for h in search(index, "a").hits} == pytest.approx(
            scores, abs=1 / 255
        )
        assert [hit.shot_id for hit in search(index, "said:word7").hits] == ["b7"]
        assert index.files.listing("segments").keys() == index.snapshot().files


def test_a_merge_gives_way_to_a_removal_that_came_meanwhile(monkeypatch):
    with scratch_index() as index:
        indexer, rewrite = Indexer(index, segment_shots=2), merging.rewrite
        indexer.register(registration(BANK))
        for number in range(1, 17):
            indexer.store(shots_of("a", [number]) + shots_of("b", [number]))

        def rewrite_then_remove(parts, write):
            manifest = rewrite(parts, write)
            indexer.remove(lambda snapshot: {"b"})
            return manifest

        monkeypatch.setattr(merging, "rewrite", rewrite_then_remove)
        assert not merging.merge(index, index.snapshot(), next_merge(index.snapshot(), 2))
        assert {key[0] for key in contents(index)} == {"a"}
        assert index.files.listing("segments").keys() == index.snapshot().files


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ('"phrase"', {}),
        ('"phrase"', {"channels": "c1"}),
        ('a and "phrase"', {}),
        ('a and not "phrase"', {}),
        ('a or "phrase"', {}),
        ('a or not "phrase"', {}),
        ('"phrase" and "other" and a', {}),
        ("", {"like": "s11"}),
    ],
)
def test_faiss_finds_what_reading_every_embedding_does(embedded, monkeypatch, query, options):
    vector = np.linspace(-1, 1, 64, dtype=np.float32) / 4.7
    service = engine(embedded, lambda model, phrase: (np.roll(vector, 6 - len(phrase)), True))
    request = search_request(query, limit=20, **options)
    exact = service.search(request)
    monkeypatch.setattr(vector_term, "LEAST_ESTIMATED_SHOTS", 0)
    monkeypatch.setattr(candidates, "candidate_count", lambda *_: 1000)
    read, similarities = [], quantized.Embeddings.similarities

    def counted(layer, targets, places, *shares):
        read.append(len(layer.rows[places]))
        return similarities(layer, targets, places, *shares)

    monkeypatch.setattr(quantized.Embeddings, "similarities", counted)
    found = service.search(request)
    assert len({hit.shot_id for hit in found.hits} & {hit.shot_id for hit in exact.hits}) >= 19
    assert found.shots_covered == exact.shots_covered
    assert (sum(read) < exact.shots_covered) == ("or not" not in query)


@pytest.fixture(scope="module")
def embedded():
    random = np.random.default_rng(0)
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=5000)
        indexer.register(Registration(model=MODEL, embedding_width=64, banks=[BANK]))
        for source in range(2):
            indexer.store(
                [
                    scored(
                        n,
                        (BANK, random.normal(size=4)),
                        source=f"s{source}",
                        channel=f"c{source}",
                        embedding=random.integers(-999, 999, (2, 64)).tolist(),
                    )
                    for n in range(1, 5001)
                ]
            )
        yield index


@pytest.fixture(scope="module")
def hours():
    """Forty segments that each have a faiss index and a channel of their own."""
    random = np.random.default_rng(0)
    with scratch_index() as index, pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantized, "LEAST_FRAMES", 64)
        indexer = Indexer(index, segment_shots=64)
        indexer.register(Registration(model=MODEL, embedding_width=8, banks=[BANK]))
        said = [Caption(text="good evening", end_seconds=1)]
        for hour in range(40):
            looks = random.integers(-999, 999, (64, 1, 8)).tolist()
            facts = {"source": f"s{hour:02}-", "channel": f"c{hour}", "captions": said}
            indexer.store([scored(n, embedding=x, **facts) for n, x in enumerate(looks, 1)])
        yield index


def phrase_engine(index):
    return engine(index, lambda model, phrase: (np.eye(8, dtype=np.float32)[0], True))


@pytest.mark.parametrize("least_shots", [0, 1000])
def test_filters_narrow_the_first_pass_of_a_phrase(hours, monkeypatch, least_shots):
    request = search_request('"phrase"', channels=["c5", "c39"])
    exact = phrase_engine(hours).search(request)
    monkeypatch.setattr(vector_term, "LEAST_ESTIMATED_SHOTS", least_shots)
    monkeypatch.setattr(nearest, "estimate_best", asked := Mock(wraps=nearest.estimate_best))
    found = phrase_engine(hours).search(request)
    assert [hit.shot_id for hit in found.hits] == [hit.shot_id for hit in exact.hits]
    assert len({call.args[0] for call in asked.call_args_list}) <= 8 + 2


def test_the_best_shots_are_the_same_whether_or_not_the_worst_were_sought(hours, monkeypatch):
    segments, vector = hours.snapshot().segments, np.eye(8, dtype=np.float32)[0]
    alone, after = (nearest.NearShots(vector, segments) for _ in range(2))
    after.extremes()
    monkeypatch.setattr(nearest, "estimate_best", asked := Mock(wraps=nearest.estimate_best))
    found, expected = (near.best(dict.fromkeys(segments[:3]), 20) for near in (alone, after))
    assert found.keys() == expected.keys()
    assert all(np.array_equal(found[segment], rows) for segment, rows in expected.items())
    assert [len(call.args[1]) for call in asked.call_args_list] == [1, 1, 1]


@pytest.mark.parametrize(("reads", "fetched"), [([5, 5], 2), ([5, 6], 40)])
def test_hits_are_asked_of_the_disk_only_if_the_oldest_were_on_it(
    hours, monkeypatch, reads, fetched
):
    monkeypatch.setattr(mapping, "_disk_reads", iter(reads).__next__)
    monkeypatch.setattr(fetching, "_fetch", (asked := []).extend)
    segments = sorted(hours.snapshot().segments, key=lambda segment: segment.table.newest_micros)
    fetching.fetch_shots([(segment, 0) for segment in reversed(segments)])
    assert [segment for segment, _ in asked] == segments[:fetched]


def test_a_name_is_not_scored_on_every_picture(hours, monkeypatch):
    request = search_request("Angela Merkel")
    exact = phrase_engine(hours).search(request)
    assert "said:" in exact.interpretation
    monkeypatch.setattr(vector_term, "LEAST_ESTIMATED_SHOTS", 0)
    monkeypatch.setattr(
        Scorer, "read_all", asked := create_autospec(Scorer.read_all, side_effect=Scorer.read_all)
    )
    found = phrase_engine(hours).search(request)
    assert [hit.shot_id for hit in found.hits] == [hit.shot_id for hit in exact.hits]
    assert asked.called


def test_filters_narrow_a_search_of_captions(hours, monkeypatch):
    monkeypatch.setattr(
        Phrase, "find", asked := create_autospec(Phrase.find, side_effect=Phrase.find)
    )
    assert len(search(hours, 'said:"good evening"', channels="c5").hits) == 64
    stored = (call.args[1].arrays for call in asked.call_args_list)
    assert len({id(arrays) for arrays in stored if "shots" in arrays}) == 1


def test_the_faiss_cache_follows_the_searches_and_outlasts_one_of_everything(hours, monkeypatch):
    layers = [segment.embeddings[0] for segment in hours.snapshot().segments]
    monkeypatch.setattr(quantized, "_CACHE_BYTES", 10 * len(layers[0].arrays["quantized"]))
    monkeypatch.setattr(faiss, "deserialize_index", load := Mock(wraps=faiss.deserialize_index))
    cache = quantized._Cache()

    def loads(some):
        load.reset_mock()
        for layer in some:
            cache.index_of(layer)
        return load.call_count

    assert [loads(layers) for _ in range(3)] == [40, 30, 30]
    assert [loads(layers[-8:]) for _ in range(2)] == [8, 0]
    assert [loads(layers) for _ in range(2)] + [loads(layers[-8:])] == [30, 30, 0]


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.floats(0, 1)), min_size=1))
def test_fields_written_in_bulk_parse_as_protobuf_writes_them(values):
    seconds, scores = (np.array(column) for column in zip(*values, strict=True))
    fields, time = Hit.DESCRIPTOR.fields_by_name, Timestamp.DESCRIPTOR.fields_by_name
    rows = [
        *wire.nested(fields["aired_at"], wire.integers(time["seconds"], seconds)),
        *wire.doubles(fields["score"], scores),
        *wire.doubles(fields["term_scores"], np.stack([scores] * 20, axis=1)),
    ]
    assert [*map(Hit.FromString, wire.as_list(rows))] == [
        Hit(aired_at=Timestamp(seconds=second), score=score, term_scores=[score] * 20)
        for second, score in values
    ]


def test_shared_work_keeps_its_order_and_a_helpers_failure_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    assert parallel.shared_map(str, range(500)) == [*map(str, range(500))]
    both_started, caller = threading.Barrier(2), threading.current_thread()

    def fail_in_a_helper(item):
        both_started.wait(30)
        if threading.current_thread() is not caller:
            raise ShotsiftError("damaged")

    with pytest.raises(ShotsiftError, match="damaged"):
        parallel.shared_map(fail_in_a_helper, range(2))


def test_first_searches_that_race_share_one_layout(index, monkeypatch):
    """The loop reads by address, so each layout must outlive the searches that use it."""
    derived, used = index.snapshot().sealed.derived, []
    derived.clear()
    both_started, make, addresses = threading.Barrier(2), _Layout.__init__, _Layout.addresses
    monkeypatch.setattr(_Layout, "__init__", lambda *a: (both_started.wait(30), make(*a))[1])
    monkeypatch.setattr(_Layout, "addresses", lambda *a: used.append(a[0]) or addresses(*a))
    service, request = engine(index, compile_from=0), search_request("a")
    first = threading.Thread(target=service.search, args=(request,))
    first.start()
    service.search(request)
    first.join()
    assert used == [derived[bank_key(BANK)]] * 2


def test_a_filter_and_a_story_that_fills_a_segment_lose_no_hit(monkeypatch):
    random, vector = np.random.default_rng(0), np.eye(64, dtype=np.float32)[0]
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=9000)
        indexer.register(Registration(model=MODEL, embedding_width=64, banks=[BANK]))
        frames = random.integers(-999, 999, (9000, 1, 64))
        frames[:6000, 0, 0] += 3000
        indexer.store(
            [
                scored(n, embedding=look.tolist(), source="ab"[n > 6000], channel="ab"[n > 6000])
                for n, look in enumerate(frames, 1)
            ]
        )
        service = engine(index, lambda model, phrase: (vector, True))
        requests = [search_request("phrase", limit=600), search_request("phrase", channels="b")]
        exact = [[hit.shot_id for hit in service.search(request).hits] for request in requests]
        monkeypatch.setattr(vector_term, "LEAST_ESTIMATED_SHOTS", 0)
        assert [[hit.shot_id for hit in service.search(r).hits] for r in requests] == exact


@pytest.mark.parametrize("seed", range(6))
def test_a_shot_that_scores_nothing_displaces_no_hit(seed):
    random = np.random.default_rng(seed)
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=500)
        indexer.register(registration(BANK))
        scores = random.normal(size=(500, 4))
        scores[:6, :2] = 4, 50 + random.random()
        indexer.store([scored(n, (BANK, row)) for n, row in enumerate(scores, 1)])
        hits = engine(index, compile_from=0).search(search_request("a and not b", limit=400)).hits
        assert hits[-1].score > 0


def test_a_merge_that_fails_leaves_no_file(monkeypatch):
    def fill_the_disk(parts, write):
        write({"part": np.zeros(1)})
        raise ShotsiftError("no space left")

    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=2)
        indexer.register(registration(BANK))
        for number in range(1, 17):
            indexer.store(shots_of("a", [number]) + shots_of("b", [number]))
        monkeypatch.setattr(merging, "rewrite", fill_the_disk)
        with pytest.raises(ShotsiftError):
            indexer.compact()
        assert index.files.listing("segments").keys() == index.snapshot().files
