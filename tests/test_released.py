"""What commit c558d96 stored in one process and with Redis, its backups, and its own answers.

Each index has two files with captions, one without, a live channel, late scores, a tail, a trained
concept, standing queries and alerts.
"""

import base64
import itertools
import json
import tarfile
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest
import redis
from deployment import eventually
from filling import command, file_of, flip, snapshot_of
from google.protobuf.json_format import MessageToDict
from safetensors.numpy import load_file, save_file
from scores import bank, engine, scored, search
from tiny_thresholds import tiny_thresholds  # noqa: F401

from shotsift.app.querying import make_service
from shotsift.app.storage import open_files, open_index
from shotsift.client.requests import search_request
from shotsift.index import checkpoints
from shotsift.index.files import checked_path
from shotsift.index.strings import Strings, pack_strings
from shotsift.indexer.service import Indexer
from shotsift.maintenance.backups import Backup
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.storage.checksums import checksum_in
from shotsift.storage.file_store import FolderStore
from shotsift.v1 import query_pb2 as pb


class Released:
    def __init__(self, settings, folder):
        self.settings, self.backup = settings, folder / "backup"
        self.answers = json.loads((folder / "answers.json").read_text())

    def elsewhere(self):
        data = self.settings.data.with_name("restored")
        return replace(self.settings, data=data, namespace=uuid.uuid4().hex)

    def check(self, settings=None, rounding=0):
        """Backups have no alerts."""
        with serving(settings or self.settings) as service:
            for query, expected in self.answers["hits"].items():
                hits = service.Search(search_request(query, limit=100)).hits
                found = {hit.shot_id: MessageToDict(hit) for hit in hits}
                # Words beside a picture now count a few seconds from the shot too.
                for hit in (hit for hit in hits if " and said:" in query):
                    gaps = (
                        max(own.get("startSeconds", 0) - hit.end_seconds, hit.start_seconds - end)
                        for own in expected
                        if own["sourceId"] == hit.source_id and (end := own["endSeconds"])
                    )
                    assert min(gaps) < 5 and hit.quotes, query
                assert len(hits) == len(expected) or " and said:" in query, query
                for hit in expected:
                    own = found[hit["shotId"]]
                    own.pop("quotes", None)
                    assert own.get("captions") == hit.get("captions")
                    if rounding:
                        assert own.get("score", 0) == pytest.approx(
                            hit.get("score", 0), abs=rounding
                        )
                    else:
                        # NumPy's exp and power differ between processors in their last digit.
                        close = {
                            name: pytest.approx(hit[name], abs=1e-15)
                            for name in hit.keys() & {"score", "confidence"}
                        }
                        assert own == hit | close, query
            for hit in self.answers["hits"]["cat"]:
                thumbnail = service.GetThumbnail(pb.ShotRef(shot_id=hit["shotId"])).jpeg
                assert thumbnail.decode() == f"picture of {hit['shotId']}"
            queries = service.ListQueries(pb.ListQueriesRequest())
            for query in queries.queries:
                assert query.interpretation == query.search.query
                query.ClearField("interpretation"), query.ClearField("notes")
            assert MessageToDict(queries) == self.answers["queries"]
            if not settings:
                alerts = next(service.Watch(pb.WatchRequest(after=0))).alerts
                assert [*map(MessageToDict, alerts)] == self.answers["alerts"]


@contextmanager
def serving(settings):
    with (
        open_index(settings) as index,
        closing(make_service(settings, index, engine(index), dict)) as service,
    ):
        yield service


@pytest.fixture(params=["one-process", "cluster"])
def old(request, settings, tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "format2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / request.param
    settings = replace(settings, data=folder / "data", segment_shots=8)
    if request.param == "cluster":
        url, name = request.getfixturevalue("redis_server").url, uuid.uuid4().hex
        settings = replace(settings, redis=url, namespace=name)
        (settings.data / "cluster" / "old").rename(settings.data / "cluster" / name)
        with redis.from_url(url) as client:
            for key, fields in json.loads((folder / "redis.json").read_text()).items():
                values = {field: base64.b64decode(value) for field, value in fields.items()}
                client.hset(f"{name}:{key}", mapping=values)
    return Released(settings, folder)


def migrate(settings):
    with open_index(settings) as index:
        while Indexer(index).migrate():
            pass


@contextmanager
def rewritten_hits(settings, segment):
    arrays = load_file(path := open_files(settings).local_path(file_of(settings, number=segment)))
    strings = Strings(arrays, "hits")
    hits = [pb.Hit.FromString(strings.get(row)) for row in range(len(arrays["numbers"]))]
    yield hits
    save_file(arrays | pack_strings("hits", [hit.SerializeToString() for hit in hits]), path)


def is_migrated(settings):
    snapshot = snapshot_of(settings)
    return snapshot.meta["format"] == "3" and all(map(checksum_in, snapshot.files))


def test_it_gives_the_same_answers_before_and_after_its_migration(old):
    old.check()
    assert command(old.settings, "verify") == command(old.settings, "backup", old.backup) == 0
    before = snapshot_of(old.settings)
    assert before.meta["format"] == "2"
    assert {generation.shots for generation in Backup(old.backup).generations()} == {before.shots}
    migrate(old.settings)
    # An extractor that is loading still has the old name.
    assert checked_path(open_files(old.settings), before.added_banks[0].file).exists()
    assert is_migrated(old.settings)
    assert open_files(old.settings).listing("segments").keys() == snapshot_of(old.settings).files
    old.check()


def test_video_that_had_no_captions_is_unknown(old):
    for _ in range(2):
        with open_index(old.settings) as index:
            found = search(index, "not said:bank")
            assert {hit.source_id for hit in found.hits} == {"news", "news2", "live"}
            assert "news24" in [hit.shot_id for hit in found.hits]
            assert any("have no captions" in note for note in found.notes)
        migrate(old.settings)


def test_a_source_that_is_silent_in_one_segment_stays_captioned(old):
    with rewritten_hits(old.settings, 2) as hits:
        for hit in hits:
            del hit.captions[:]
    with open_index(old.settings) as index:
        Indexer(index, segment_shots=32).compact()
    migrate(old.settings)
    with open_index(old.settings) as index:
        assert search(index, "said:bank").shots_covered == 14 + 14 + 4


def test_a_garbled_caption_costs_no_other(old, caplog):
    path = open_files(old.settings).local_path(file_of(old.settings))
    path.write_bytes(path.read_bytes().replace(b"the bank", b"\xffhe bank", 1))
    assert command(old.settings, "compact") == 0
    assert "garbled" in caplog.text
    with open_index(old.settings) as index:
        assert len(search(index, "said:zurich").hits) == len(old.answers["hits"]["said:zurich"])
        assert len(search(index, "cat").hits) == len(old.answers["hits"]["cat"])


def test_a_migration_can_be_killed_at_any_write(old, monkeypatch):
    class Killed(BaseException):
        pass

    def dying(method, writes):
        def write(store, *arguments):
            if next(writes) <= 0:
                raise Killed  # From then on, so that it cannot clean up either.
            return method(store, *arguments)

        return write

    kills = 0
    for allowed in itertools.chain(range(12), itertools.cycle([9, 10, 11, 12])):
        with monkeypatch.context() as patch, suppress(Killed):
            writes = itertools.count(allowed, -1)
            for name in "put", "add", "delete":
                patch.setattr(FolderStore, name, dying(getattr(FolderStore, name), writes))
            migrate(old.settings)
            break
        kills += 1
        old.check()
    assert kills > 8 and is_migrated(old.settings)
    old.check()
    assert command(old.settings, "verify") == 0


def test_a_service_migrates_it_after_a_store_and_a_removal(old):
    with open_index(old.settings) as index:
        indexer = Indexer(index, segment_shots=8)
        indexer.store([scored(1, (bank("cats", "cat"), [0]), source="new", embedding=[[1, 1, 1]])])
        assert "new1" in [hit.shot_id for hit in search(index, "tabby").hits]
        indexer.remove(lambda snapshot: {"new"})
        Housekeeping(old.settings, index, set)()
        eventually(lambda: is_migrated(old.settings))
    old.check(rounding=0.02)


def test_its_backup_restores_and_stays_as_the_first_generation(old):
    assert command(old.settings, "remove", "/video/news.mp4") == 0
    assert command(old.settings, "compact") == command(old.settings, "backup", old.backup) == 0
    first = min(checkpoints.numbers(FolderStore(old.backup / "shotsift-backup")))
    restored = old.elsewhere()
    assert command(restored, "restore", old.backup, "--generation", first) == 0
    assert snapshot_of(restored).meta["format"] == "2"
    old.check(restored)
    migrate(restored)
    old.check(restored)


@pytest.mark.parametrize("layer", [None, "text/"])
def test_a_migrated_file_is_repaired_from_the_old_backup(old, layer):
    migrate(old.settings)
    flip(open_files(old.settings).local_path(file_of(old.settings, layer)))
    assert command(old.settings, "verify") == 1
    assert command(old.settings, "verify", "--repair", "--backup", old.backup) == 0
    assert not snapshot_of(old.settings).salvaged
    old.check(rounding=0.02)
