"""A removal marks its sources, and a later merge drops their rows."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from filling import command, fill, found, snapshot_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, search

from shotsift.app.storage import open_index
from shotsift.banks import training
from shotsift.client.requests import search_request
from shotsift.core.errors import NotFoundError
from shotsift.indexer import tiers
from shotsift.indexer.service import Indexer
from shotsift.storage.file_store import FolderStore
from shotsift.v1.query_pb2 import GetAirtimeRequest, ShotRef
from shotsift.v1.records_pb2 import Caption

BANK = bank("things", "a", "b")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
QUERIES = ["a", "a and not b", '"axis 1"', "a then b", 'said:"yes no"', "not said:yes"]


@pytest.fixture(autouse=True, scope="module")
def roomy_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FolderStore, "is_low", lambda store: False)
        yield


def store(index, sources, seen_micros=0):
    indexer = Indexer(index, segment_shots=10)
    indexer.register(registration(BANK))
    for number in range(1, 8):
        messages = []
        for name in sources:
            random = np.random.default_rng([ord(name), number])
            said = Caption(
                text=random.choice(["yes", "no"]), start_seconds=number - 0.9, end_seconds=number
            )
            facts = {"channel": name, "aired_at": NOON + timedelta(seconds=ord(name) / 7)}
            messages.append(
                scored(
                    number,
                    (BANK, random.normal(size=2)),
                    source=name,
                    embedding=random.integers(1, 99, (1, 3)).tolist(),
                    captions=[said],
                    seen_micros=seen_micros,
                    **facts,
                )
            )
        indexer.store(messages)
    return indexer


def answers(index):
    """Scores by query and shot."""
    scores = {}
    for query in QUERIES:
        for name, options in [("all", {}), ("since", {"since": NOON + timedelta(seconds=17)})]:
            for compile_from in 0, 10**9:
                request = search_request(query, limit=100, fusion="sum", **options)
                response = engine(index, compile_from=compile_from).search(request)
                scores[query, name] = response.shots_searched
                scores |= {(query, name, compile_from, h.shot_id): h.score for h in response.hits}
    airtime = engine(index).airtime(GetAirtimeRequest(search=search_request("said:yes")))
    newest = [hit.shot_id for hit in search(index, "said:no", order="newest", limit=5).hits]
    return scores, (airtime.csv, newest, index.snapshot().shots)


@settings(max_examples=10)
@given(st.sets(st.sampled_from("abcde"), min_size=1, max_size=4), st.data())
def test_marked_rows_are_in_no_answer(removed, data):
    back = data.draw(st.sets(st.sampled_from(sorted(removed)), max_size=1))
    with scratch_index() as index, scratch_index() as plain:
        indexer = store(index, "abcde")
        for name in sorted(removed):
            indexer.remove(lambda _, name=name: {name})
        store(index, back, seen_micros=time.time_ns() // 1000 + 1)
        store(plain, sorted(set("abcde") - removed | back))
        scores, facts = answers(plain)
        for marked in True, False:
            assert bool(index.snapshot().sealed.marked) == marked
            assert answers(index) == (pytest.approx(scores, abs=0.04), facts)
            indexer.compact(is_urgent=True)


def test_a_removed_shot_cannot_be_named_or_trained_on():
    with scratch_index() as index:
        store(index, "abcde").remove(lambda _: {"a", "c"})
        snapshot = index.snapshot()
        for shot in ShotRef(shot_id="a1"), ShotRef(source_id="c", shot_number=1):
            with pytest.raises(NotFoundError):
                snapshot.find(shot)
        assert training.find_shots(snapshot, {"a1", "b1"}).keys() == {"b1"}
        drawn = {s.table.shot(row).shot_id for s, row in training._sample(snapshot, 99)}
        assert drawn == {f"{name}{number}" for name in "bde" for number in range(1, 8)}


def test_segments_are_rewritten_when_half_removed_or_a_day_later(settings, monkeypatch):
    fill(settings, "abcdefgh", shots=2)
    files = snapshot_of(settings).sealed.files
    for name in "abc":
        assert command(settings, "remove", f"/video/{name}.mp4", "--segment-shots=8") == 0
        assert snapshot_of(settings).sealed.files == files
    assert tiers.next_merge(snapshot_of(settings), 8) == []
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time() + 86_401: now)  # noqa: B008
        assert tiers.next_merge(snapshot_of(settings), 8)
    assert command(settings, "remove", "/video/d.mp4", "--segment-shots=8") == 0
    assert not snapshot_of(settings).files & files
    assert {shot[0] for shot in found(settings)} == set("efgh")


def test_compact_leaves_no_byte_of_a_removed_source(settings):
    def is_stored():
        return any(
            b"picture of a" in file.read_bytes() for file in settings.data.glob("segments/*")
        )

    fill(settings, "abcdefgh", shots=2)
    assert command(settings, "remove", "/video/a.mp4", "--segment-shots=8") == 0
    assert is_stored()
    with open_index(settings) as index, index.edit() as edit:  # As if a service were merging.
        edit.put("claim", "merge", str(time.time() + 50).encode())
    assert command(settings, "compact", "--segment-shots=8") == 0
    assert not is_stored() and len(found(settings)) == 14
