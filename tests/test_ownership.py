"""shotsift deletes only its own files, and moves into no place that holds others."""

import os
import stat
from dataclasses import replace

import pytest
from filling import command, fill, found
from obstore.store import S3Store

from shotsift.app.storage import open_index
from shotsift.core.errors import ShotsiftError
from shotsift.footage.record.cleaning import Cleaner, delete_unclaimed
from shotsift.indexer.service import Indexer

THEIRS = [
    "recordings/news/2026/bulletin.mp4",
    "recordings/2026/01/1_2_3_4",
    "recordings/top.mp4",
    "frames/holiday/1/1001",
    "segments/part1.ts",
    "segments/model.safetensors",
    "checkpoints/202601011200",
    "checkpoints/epoch1.pt",
    "journal/monday.txt",
]


def put_old(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"theirs")
        os.utime(folder / name, (1e9, 1e9))


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("name", [*THEIRS, "film.mp4"])
def test_a_folder_that_holds_other_things_is_left_as_it_is(settings, tmp_path, name, capsys):
    other = replace(settings, data=tmp_path / "other")
    fill(other)
    command(other, "backup", tmp_path / "backup")
    put_old(settings.data, [name])
    before = tree(settings.data)
    for arguments in (["restore", tmp_path / "backup"], ["rebuild"], ["demo"]):
        assert command(settings, *arguments) == 1
        assert "holds other things" in capsys.readouterr().err
    assert command(settings, "remove", "/absent") == 1
    with pytest.raises(ShotsiftError, match="a folder of its own"):
        fill(settings)
    assert tree(settings.data) == before


def test_what_is_put_beside_an_index_outlives_all_cleaning(settings, tmp_path):
    fill(settings, "abc")
    put_old(settings.data, THEIRS)
    assert command(settings, "remove", "/video/c.mp4") == 0
    with open_index(settings) as index:
        Indexer(index).checkpoint()
        delete_unclaimed(index.files, index.snapshot(), 1e10)
        Cleaner(index.files)._clean(index.snapshot(), None, 1e10)
    assert command(settings, "verify", "--repair") == 0
    assert command(settings, "backup", tmp_path / "backup") == 0
    (settings.data / "catalog.sqlite").unlink()
    assert command(settings, "restore", tmp_path / "backup") == 0
    assert [(settings.data / name).read_bytes() for name in THEIRS] == [b"theirs"] * len(THEIRS)
    assert len(found(settings)) == 20


def test_a_new_folder_is_private_and_a_prepared_one_stays_shared(settings, in_redis, tmp_path):
    shared = replace(settings, data=tmp_path / "volume")
    (shared.data / "lost+found").mkdir(parents=True)
    shared.data.chmod(0o2775)
    cluster = replace(in_redis, data=tmp_path / "cluster")
    for each in (settings, shared, cluster):
        fill(each)
    command(settings, "backup", tmp_path / "backup")
    folders = settings.data, cluster.data, tmp_path / "backup" / "shotsift-backup", shared.data
    assert [stat.S_IMODE(f.stat().st_mode) for f in folders] == [0o700, 0o700, 0o700, 0o2775]


def test_a_prefix_that_holds_other_things_is_refused(in_redis, bucket):
    objects = S3Store.from_url(bucket)
    objects.put("beside/film.mp4", b"theirs")
    objects.put("taken/recordings/news/film.mp4", b"theirs")
    fill(replace(in_redis, bucket=bucket))
    with pytest.raises(ShotsiftError, match="holds other things, such as recordings/news/film"):
        fill(replace(in_redis, bucket=bucket, namespace="taken"))
    assert len(objects.list("taken").collect()) == 1
