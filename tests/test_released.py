"""What commit c558d96 stored: three sources from `filling.fill`, a backup, and their scores."""

import json
import os
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from filling import command, file_of, fill, flip, found, snapshot_of


@pytest.fixture
def scores(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "format2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "scores.json").read_text())


def test_its_files_get_checksums_and_are_repaired_from_its_backup(settings, tmp_path, scores):
    assert found(settings) == scores
    assert command(settings, "verify") == 0
    first, second, *_ = (settings.data / name for name in sorted(snapshot_of(settings).files))
    first.write_bytes(first.read_bytes()[:-4] + b"four")
    os.truncate(second, 20)
    assert command(settings, "verify") == 1
    assert len(snapshot_of(settings).damaged) == 2
    assert command(settings, "verify", "--repair", "--backup", tmp_path / "backup") == 0
    assert found(settings) == scores


def test_its_backup_stays_as_the_first_generation(settings, tmp_path, scores):
    fill(settings, "d")
    assert command(settings, "remove", "/video/a.mp4") == 0
    assert command(settings, "backup", tmp_path / "backup") == 0
    number = min(int(path.name) for path in tmp_path.glob("backup/*/checkpoints/0*"))
    restored = replace(settings, data=tmp_path / "restored")
    assert command(restored, "restore", tmp_path / "backup", "--generation", number) == 0
    assert found(restored) == scores


def test_a_search_checks_the_checksums_that_its_files_have_got(settings, scores):
    assert command(settings, "verify") == 0
    flip(settings.data / file_of(settings, "animals"))
    assert len(found(settings)) == len(scores) - 8


def test_damage_from_before_its_first_check_is_found_by_its_backup(settings, tmp_path, scores):
    flip(path := settings.data / file_of(settings, "animals"))
    assert command(settings, "verify") == 0
    for options in [], ["--check"]:
        assert command(settings, "backup", tmp_path / "backup", *options) == 1
    restored = replace(settings, data=tmp_path / "restored")
    assert command(restored, "restore", tmp_path / "backup") == 0
    path.unlink()
    assert command(settings, "verify", "--repair") == 0
    assert command(settings, "backup", tmp_path / "backup") == 0
    assert found(settings) == found(restored) == scores
