"""Merges into larger tiers: which are chosen, what they keep, and the memory that they take."""

import tracemalloc
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, records_of, registration, scored, scratch_index, seal

from shotsift.core.records import bank_key
from shotsift.index.files import MappedArrays, write_arrays
from shotsift.index.layers import EVERY, SealedScores, pack_scores
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment_measures import shots_kept
from shotsift.index.segment_set import open_segment
from shotsift.indexer import derived, tiers
from shotsift.indexer.merging import merge
from shotsift.indexer.rewriting import copy_sources
from shotsift.indexer.service import Indexer
from shotsift.storage.file_store import FolderStore
from shotsift.v1.records_pb2 import Caption
from shotsift.v1.storage_pb2 import SegmentManifest

BANK = bank("things", "a", "b", "flat")
KEY = bank_key(BANK)


class Sizes:
    """Segments that are only their sizes, to follow the choice of merges through a long life."""

    def __init__(self):
        self.sealed = SealedSegments()
        self.seals = 0

    def put(self, name, shots, merges=0, replaced=()):
        manifest = SegmentManifest(merges=merges, source_list={"shots": shots})
        changes = dict.fromkeys(replaced) | {name: manifest}
        self.sealed = SealedSegments(self.sealed.segments.after(changes, None))

    def seal(self, shots, **options):
        self.seals += 1
        self.put(f"{self.seals:010}", shots)
        while names := tiers.next_merge(self, 1024, **options):
            old = [self.sealed.manifests[name] for name in names]
            self.put(names[0], sum(map(shots_kept, old)), 1 + max(m.merges for m in old), names)

    @property
    def sizes(self):
        return [shots_kept(self.sealed.manifests[name]) for name in self.sealed.segments]

    @property
    def merges(self):
        return max(manifest.merges for manifest in self.sealed.manifests.values())


def test_the_top_tier_waits_for_a_large_index_and_for_room():
    index, full = Sizes(), SimpleNamespace(has_room_for=lambda names: False)
    for _ in range(1023):
        index.seal(1024)
    assert index.sizes == [16_384] * 63 + [1024] * 15
    index.seal(1024, files=full)
    assert index.sizes == [16_384] * 64
    index.seal(1024)
    assert index.sizes == [65_536] * 16 + [1024] and index.merges == 2


def test_neither_tiny_seals_nor_removals_round_scores_without_end():
    index = Sizes()
    for _ in range(600):
        index.seal(3)
    assert index.merges == 3 and len(index.sizes) <= 2 * tiers.FAN_IN
    index = Sizes()
    for _ in range(20 * tiers.FAN_IN):
        index.seal(1024)
        for name, manifest in index.sealed.manifests.items():
            if shots_kept(manifest) >= 16_384:
                index.put(name, 600, manifest.merges)
    assert index.merges == tiers.MOST_MERGES


def store_batches(index, batches, random):
    """Seals each batch. Some shots lack a layer, and some of those get it late."""
    indexer, true = Indexer(index, segment_shots=10**6), {}
    indexer.register(registration(BANK))
    late = []
    for batch in batches:
        messages, late, spread = late, [], random.uniform(1, 9)
        for source, number in batch:
            true[source, number] = scores = np.float32([*random.normal(size=2) * spread, 1])
            shot = partial(scored, number, source=source)
            frames = random.integers(-99, 99, (random.integers(3), 3)).tolist()
            said = [Caption(text=f"word{number}")] * random.integers(2) if number % 3 else None
            messages.append(shot(embedding=frames, captions=said))
            (messages if random.random() < 0.7 else late).append(shot((BANK, scores)))
        indexer.store(messages)
        seal(index)
    return indexer, true


def contents(index):
    return {
        r.key: (r.shot, r.thumbnail, {name: v.tolist() for name, v in r.layers.items()})
        for r in records_of(index.snapshot())
    }


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_a_merge_keeps_everything_and_moves_a_score_by_half_a_step(seed, count):
    random = np.random.default_rng(seed)
    keys = [(source, number) for source in "abc" for number in range(1, 9)]
    batches = [[keys[at] for at in part] for part in np.array_split(random.permutation(24), count)]
    with scratch_index() as index:
        indexer, true = store_batches(index, batches, random)
        indexer.remove(lambda snapshot: {"b"})
        before, names = contents(index), sorted(index.snapshot().sealed.segments)
        assert merge(index, index.snapshot(), names)
        after = contents(index)
        assert [m.merges for m in index.snapshot().sealed.manifests.values()] == [1]
    step = np.ptp([*true.values()], axis=0) / 255
    for key in before:
        old, new = (np.array(c[key][2].pop(KEY, true[key])) for c in (before, after))
        assert (abs(new - old) <= step / 2 + 1e-5).all()
        assert (abs(new - true[key]) <= step + 1e-5).all()
    assert after == before


def test_dropping_or_copying_shots_changes_no_score(tmp_path):
    batches = [[(source, n) for source in "abcd" for n in range(1, 9)], [("e", 1)]]
    with scratch_index() as index:
        indexer, _ = store_batches(index, batches, np.random.default_rng(0))
        before, files = contents(index), FolderStore(tmp_path)
        whole = index.snapshot().segments[0]
        copy = open_segment(copy_sources(whole, "ac", partial(write_arrays, files)), files)
        records = records_of(SimpleNamespace(segments=[copy], banks=index.snapshot().banks))
        assert {r.key: r.layers[KEY].tolist() for r in records} == {
            key: layers[KEY] for key, (*_, layers) in before.items() if key[0] in "ac"
        }
        for source in "abc":
            indexer.remove(lambda snapshot, source=source: {source})
            marked = index.snapshot().segments[0].ranges[KEY]
            Indexer(index, segment_shots=1).compact(is_urgent=True)
            assert contents(index) == {key: v for key, v in before.items() if key[0] > source}
            dropped = index.snapshot().segments[0].ranges[KEY]
            assert dropped.minimum.tolist() == marked.minimum.tolist()
            assert dropped.maximum.tolist() == marked.maximum.tolist()


@pytest.mark.parametrize("gone", [[], [5], range(100, 400), range(1, 3000)])
def test_the_range_without_some_shots_is_that_of_the_rest(tmp_path, gone):
    scores = np.random.default_rng(0).normal(size=(40, 3000)).astype(np.float32)
    scores[0] = 1
    files = FolderStore(tmp_path)
    name = write_arrays(files, pack_scores(np.arange(3000), scores))
    layer, kept = SealedScores(MappedArrays(files, name)), np.delete(np.arange(3000), gone)
    found, expected = layer.range_without(np.array(gone, np.int64)), layer.range(kept)
    assert found.minimum.tolist() == expected.minimum.tolist()
    assert found.maximum.tolist() == expected.maximum.tolist()
    assert found.shots == len(kept) and layer.range(EVERY).shots == 3000
    assert found.total / len(kept) == pytest.approx(scores[:, kept].mean(axis=1), abs=0.02)


def test_a_merge_holds_little_of_what_it_copies():
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=10**6)
        indexer.register(registration(BANK))
        for number in range(1, 5):
            messages = [scored(number, source=source) for source in "abcdefgh"]
            for message in messages:
                message.thumbnail = bytes(2**19)
                message.vectors["large"].frames.append(bytes(2**19))
            indexer.store(messages)
            seal(index)
        snapshot = index.snapshot()
        tracemalloc.start()
        try:
            assert merge(index, snapshot, sorted(snapshot.sealed.segments))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert index.snapshot().segments[0].table.thumbnail(31) == bytes(2**19)
    assert peak < 2**22  # Each of the two files has four times as much.


def test_an_added_bank_is_scored_a_few_concepts_at_a_time(monkeypatch):
    monkeypatch.setattr(derived, "_CONCEPTS_AT_ONCE", 2)
    added, frames = bank("axes", "x", "y", "z"), [[3, 4, 0], [0, 3, 4], [4, 0, 3]]
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=3)
        indexer.register(registration(BANK))
        indexer.store([scored(n, embedding=[frame]) for n, frame in enumerate(frames, 1)])
        indexer.add_bank(added, {"vectors": np.eye(3, dtype="f"), "biases": np.float32([0, 1, 2])})
        indexer.derive(key := bank_key(added))
        expected = np.array(frames) / 5 + [0, 1, 2]
        found = np.array([record.layers[key] for record in records_of(index.snapshot())])
        assert found == pytest.approx(expected, abs=0.002)
        assert index.snapshot().ranges[key].total == pytest.approx(expected.sum(axis=0))
