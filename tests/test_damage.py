"""Damage is found, set aside and never copied."""

import itertools
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import redis
from clips import clip, index_files
from deployment import eventually
from filling import BANK, HARMS, command, file_of, fill, flip, flip_a_score, found, snapshot_of
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from obstore.store import S3Store
from scores import engine, registration, scored, scores_of, scratch_index, search

from shotsift.app import recovery
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.core.errors import ShotsiftError
from shotsift.index import blocks, strings, table
from shotsift.index.checkpoints import CatalogLostError
from shotsift.index.entries import applied
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer import rewriting
from shotsift.indexer.scrubbing import check_files
from shotsift.indexer.service import Indexer
from shotsift.maintenance.backups import Backup
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.runtime import metrics
from shotsift.storage.checksums import DamagedFileError
from shotsift.v1.records_pb2 import Caption

QUERIES = "cat", '"axis 1"', 'said:"word1 and" and cat', "cat then not cat"


def notes(settings):
    with open_index(settings) as index:
        return " ".join(search(index, "cat").notes)


@pytest.mark.parametrize("layer", [None, "animals"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_search_goes_on_and_a_backup_repairs(settings, tmp_path, harm, layer, capsys):
    fill(settings, "abc")
    before, name = found(settings), file_of(settings, layer)
    assert command(settings, "verify") == command(settings, "backup", tmp_path / "backup") == 0
    HARMS[harm](settings.data / name)

    left = found(settings)
    assert len(left) == 22 and left.items() < before.items()
    assert "8 shots were left out, as files of the index are damaged" in notes(settings)
    assert command(settings, "backup", tmp_path / "backup", "--check") == 0
    assert command(settings, "verify") == 1
    assert capsys.readouterr().out.startswith(name)

    assert command(settings, "verify", "--repair") == command(settings, "verify") == 0
    assert (found(settings), notes(settings)) == (before, "")


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("query", ["cat", "not cat"])
def test_scores_are_checked_as_they_are_read(settings, compiled, query):
    fill(settings, "abc")
    flip_a_score(settings.data / file_of(settings, "animals"))
    with open_index(settings) as index:
        searcher = engine(index, compile_from=0 if compiled else 10**9)
        response = searcher.search(search_request(query, limit=100))
    assert len(response.hits) == 22 and "damaged" in response.notes[0]


@pytest.mark.parametrize("limit", [1, 3])
def test_a_damaged_time_does_not_lose_a_tie_unnoticed(settings, limit):
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=4)
        indexer.register(registration(BANK))
        for source in "abc":
            indexer.store([scored(n, (BANK, [1]), source=source) for n in range(1, 5)])
        arrays = index.snapshot().segments[0].table.arrays
        times, path = arrays["stored"].copy(), index.files.local_path(arrays.name)
    path.write_bytes(path.read_bytes().replace(times.tobytes(), (times + 2**50).tobytes()))
    with open_index(settings) as index:
        response = engine(index, compile_from=0).search(search_request("cat", limit=limit))
    assert "damaged" in " ".join(response.notes)


@given(st.data())
@examples(max_examples=40)
def test_any_changed_byte_of_any_file_is_found(data):
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=2)
        indexer.register(registration(BANK))
        indexer.store([scored(n, (BANK, [n]), embedding=[[1, n, 0]]) for n in (1, 2)])
        name = sorted(index.snapshot().files)[data.draw(st.integers(0, 2))]
        path = index.files.local_path(name)
        flip(path, int(data.draw(st.floats(0, 0.999)) * path.stat().st_size))
        assert [*check_files(index, index.snapshot().files)] == [name]


@pytest.mark.parametrize("harm", ["zeroed", "emptied"])
def test_damage_to_a_file_that_is_already_open_is_noticed(settings, harm):
    fill(settings, "abc")
    with open_index(settings) as index:
        before = scores_of(index, "cat")
        os.utime(path := settings.data / file_of(settings, "animals"), (0, 0))
        assert scores_of(index, "cat") == before
        HARMS[harm](path)
        left = scores_of(index, "cat")
    assert len(left) == 22 and left.items() < before.items()


@pytest.mark.parametrize("least_row_bytes", [6, 1024])
def test_no_changed_byte_changes_an_answer_in_silence(settings, monkeypatch, least_row_bytes):
    """With blocks this small, each kind of search reads only some of them."""
    for module in blocks, strings:
        monkeypatch.setattr(module, "BLOCK_BYTES", 16)
    monkeypatch.setattr(table, "_BLOCK_ROWS", 2)
    monkeypatch.setattr(blocks, "_LEAST_ROW_BYTES", least_row_bytes)
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=6)
        indexer.register(registration(BANK))
        for n in range(1, 7):
            said = [Caption(text=f"word{n % 3} and word{n}", start_seconds=n - 1, end_seconds=n)]
            frames = [[n, 9 - n, 1], [1, n, 5]]
            indexer.store([scored(n, (BANK, [n / 9]), embedding=frames, captions=said)])
        catalog, files = index.catalog.changes_since("").changes, index.files
    requests = [search_request(query, limit=3) for query in QUERIES]

    def give_up(error, snapshot):
        raise error

    def answers():
        """Each from a snapshot of its own, so that none gains by another's checks."""
        for request, compile_from in [*zip(requests, itertools.repeat(10**9)), (requests[0], 0)]:
            snapshot = applied(Snapshot(), catalog, files)
            mirror = SimpleNamespace(files=files, read=lambda reader, s=snapshot: reader(s))
            mirror.checked_snapshot, mirror.recover = lambda s=snapshot: s, give_up
            try:
                yield engine(mirror, compile_from=compile_from).search(request).hits
            except DamagedFileError:
                yield None

    sound, noticed = [*answers()], 0
    assert all(sound)
    for name in sorted(applied(Snapshot(), catalog, files).files):
        path = files.local_path(name)
        for at in range(0, path.stat().st_size, 13):
            flip(path, at)
            for expected, got in zip(sound, answers(), strict=True):
                assert got in (None, expected), (name, at)
                noticed += got is None
            flip(path, at)
    assert noticed > 250


def test_damage_that_comes_during_a_merge_is_not_copied(settings, monkeypatch):
    fill(settings, "abc")
    name, write_files = file_of(settings), rewriting.write_files

    def harm_and_write(*arguments):
        manifest = write_files(*arguments)
        if not harmed:
            harmed.append(flip(settings.data / name))
        return manifest

    harmed = []
    monkeypatch.setattr(rewriting, "write_files", harm_and_write)
    with open_index(settings) as index:
        Indexer(index, segment_shots=24).compact()
        assert harmed and name in index.snapshot().damaged


def test_the_background_scrub_finds_damage(settings):
    fill(settings)
    flip(settings.data / (name := file_of(settings)))
    with open_index(settings) as index:
        housekeeping = Housekeeping(replace(settings, segment_shots=8), index, set)
        eventually(lambda: housekeeping() or name in index.snapshot().damaged)
        Housekeeping(replace(settings, segment_shots=8), index, set)()
    assert metrics.DAMAGED_FILES.collect()[0].samples[0].value == 1


def test_a_missing_folder_is_not_taken_for_damage(in_redis, tmp_path):
    fill(in_redis)
    with pytest.raises(ShotsiftError, match="same --data folder"):
        found(replace(in_redis, data=tmp_path / "elsewhere"))
    assert not snapshot_of(in_redis).damaged


def test_a_reader_that_may_not_write_goes_on_too(settings):
    fill(settings)
    flip(settings.data / file_of(settings), 10)
    with open_index(settings) as writer, writer.edit():
        assert len(found(settings)) == 12


def test_in_a_bucket_a_bad_copy_is_fetched_again_and_a_bad_object_is_set_aside(in_redis, bucket):
    cluster = replace(in_redis, bucket=bucket)
    fill(cluster)
    before, name = found(cluster), file_of(cluster, "animals")
    flip(*cluster.data.glob(f"cache/*/{name}"))
    assert found(cluster) == before
    S3Store.from_url(f"{bucket}/{cluster.namespace}").put(name, b"other")
    assert command(cluster, "verify") == 1
    assert len(found(cluster)) == 12


def test_a_damaged_backup_is_mended_by_a_check_and_never_restored_in_silence(settings, tmp_path):
    fill(settings)
    folder, name = tmp_path / "backup", file_of(settings, "animals")
    command(settings, "backup", folder)
    flip(Backup(folder).files.local_path(name))
    assert command(first := replace(settings, data=tmp_path / "first"), "restore", folder) == 1
    assert len(found(first)) == 12
    command(settings, "backup", folder, "--check")
    assert command(first, "verify", "--repair") == 0
    assert found(first) == found(settings)


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_checkpoint_is_written_again(settings, harm):
    fill(settings)
    HARMS[harm](*settings.data.glob("checkpoints/0*"))
    assert command(settings, "verify") == 1
    assert command(settings, "verify", "--repair") == command(settings, "verify") == 0
    (settings.data / "catalog.sqlite").unlink()
    assert recovery.rebuild(settings) == 20


def test_damaged_frames_are_found_and_deleted(settings, tmp_path):
    index_files(replace(settings, keep_frames=True), clip(tmp_path / "a.mp4", "red green"))
    flip(path := next(settings.data.glob("frames/*/0/1")), -100)
    assert command(settings, "verify") == 1
    assert command(settings, "verify", "--repair") == command(settings, "verify") == 0
    assert [file.name for file in path.parent.iterdir()] == ["2"]


def change_the_tail(path):
    with closing(sqlite3.connect(path)) as database, database:
        query = "SELECT key, value FROM entries WHERE key LIKE 'tail/%' AND value NOT NULL"
        key, value = database.execute(query).fetchone()
        value = value.replace(b"picture", b"pasture")
        database.execute("UPDATE entries SET value = ? WHERE key = ?", (value, key))


@pytest.mark.parametrize("harm", [change_the_tail, HARMS["zeroed"], HARMS["cut short"]])
def test_a_damaged_catalog_says_what_to_do(settings, harm, capsys):
    fill(settings)
    harm(settings.data / "catalog.sqlite")
    assert command(settings, "status") == command(settings, "verify") == 1
    assert capsys.readouterr().err.count("shotsift verify --repair") == 2
    assert command(settings, "verify", "--repair") == 0
    assert len(found(settings)) == 16 and [*settings.data.glob("catalog.sqlite.damaged-*")]
    fill(settings)
    assert len(found(settings)) == 20


@pytest.mark.parametrize("loss", ["rolled back", "wiped"])
def test_shots_written_straight_to_redis_are_replayed(in_redis, settings, tmp_path, loss):
    client, key = redis.Redis.from_url(in_redis.redis), f"{in_redis.namespace}:catalog"
    with open_index(in_redis) as index:
        indexer = Indexer(index, segment_shots=8, journal=True)
        indexer.register(registration(BANK))
        for number in range(1, 14):
            if number == 10:
                earlier = client.dump(key)
            indexer.store([scored(number, (BANK, [number / 100]), total_shots=13)])
        before = scores_of(index, "cat")
        assert len(index.files.listing("journal")) == 5
        if loss == "wiped":
            client.delete(key)
            recovery.rebuild(in_redis)
        else:
            client.restore(key, 0, earlier, replace=True)
            assert index.snapshot().shots == 9
            Housekeeping(in_redis, index, set)()
        assert scores_of(index, "cat") == before
        indexer.checkpoint()
        assert not (index.files.listing("journal") or index.snapshot().journal)


def test_a_file_that_is_replaced_by_a_sound_copy_is_not_read_again(settings):
    fill(settings)
    with open_index(settings) as index:
        scores_of(index, "cat")
        index.files.put(name := file_of(settings), index.files.read(name))
        assert not index.check_open_files()


@pytest.mark.parametrize("ask", [Index.check_catalog, lambda index: scores_of(index, "cat")])
def test_a_reader_learns_that_redis_lost_a_merge_that_it_never_saw(in_redis, ask):
    client, key = redis.Redis.from_url(in_redis.redis), f"{in_redis.namespace}:catalog"
    fill(in_redis, "abc")
    with open_index(in_redis) as reader, open_index(in_redis) as writer:
        reader.check_catalog()
        earlier = client.dump(key)
        Indexer(writer, segment_shots=24).compact()
        client.restore(key, 0, earlier, replace=True)
        with pytest.raises(CatalogLostError):
            ask(reader)
        assert command(in_redis, "rebuild") == 0
        assert len(scores_of(reader, "cat")) == 30
