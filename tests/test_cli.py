"""The commands as processes, with the real weights."""

import json
import os
import signal
import subprocess
import sys
from urllib.request import urlopen

import pytest
from clips import clip
from commands import main
from deployment import WEIGHTLESS, eventually

from shotsift.client import Client
from shotsift.models.model_files import find_model

COMMAND = [sys.executable, "-m", "shotsift"]


def shotsift(*arguments, status=0, python=()):
    command = [COMMAND[0], *python, *COMMAND[1:], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def objects(*arguments):
    return [json.loads(line) for line in shotsift(*arguments, "--json").stdout.splitlines()]


def imports(*arguments):
    report = shotsift(*arguments, python=["-X", "importtime"]).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's own index."""
    folder = tmp_path_factory.mktemp("demo")
    (config := tmp_path_factory.mktemp("config") / "none.toml").touch()
    output = shotsift("demo", "--data", folder, "--config", config).stdout
    assert "$ shotsift search 'cup and spoon'" in output
    assert not (folder / "catalog.sqlite").exists()
    return folder / "demo"


def test_real_weights_from_video_to_ranked_shots(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    starts = {
        "flags and astronaut": 0,
        "cup AND spoon": 2,
        "a launch pad lit up at dusk": 4,
        "kitten or dog": 6,
        "man and not flag": 8,
        '"old silver coins" and not cat': 10,
        "galaxy": 12,
        "brick wall": 14,
    }
    (tmp_path / "topics").write_text("".join(f"{n} {query}\n" for n, query in enumerate(starts)))
    found = objects("search", "--data", demo, "--topics", tmp_path / "topics", "--limit", 1)
    assert [(hit["topic"], hit["start"]) for hit in found] == [
        (str(n), start) for n, start in enumerate(starts.values())
    ]
    fields = {"rank", "shot_id", "source", "channel", "start", "end", "aired_at", "score", "terms"}
    assert fields < found[0].keys()
    assert {"keyword", "concept", "score", "weight"} < found[0]["terms"][0].keys()


def test_status_and_trec_lines(demo, tmp_path):
    (status,) = objects("status", "--data", demo)
    assert (status["shots"], status["lag"], status["sources"][0]["complete"]) == (8, 0, True)
    assert sum(bank["concepts"] for bank in status["banks"]) > 4000
    (tmp_path / "topics").write_text("7 cat\n8 cat and\n")
    done = shotsift(
        "search", "--data", demo, "--topics", tmp_path / "topics", "--format=trec", status=1
    )
    assert done.stdout.splitlines()[0].split()[3:] == ["1", "1.0", "shotsift"]
    assert "topic 8: expected a keyword at character 8" in done.stderr


def test_light_commands_import_no_model(demo):
    assert not imports("--help") & {"numpy", "torch", "grpc", "av"}
    assert not imports("search", "--data", demo, "cat and not dog") & {"torch", "av"}
    assert "torch" not in imports("shots", demo / "sample.mp4")
    assert "torch" not in imports("index", "--data", demo, demo / "sample.mp4")


def test_shots_are_listed_before_any_split(tmp_path):
    found = objects("shots", clip(tmp_path / "a.mp4", "red green", seconds=40))
    assert [(shot["start"], shot["end"]) for shot in found] == [(0, 40), (40, 80)]


def test_bad_files_do_not_stop_the_batch(tmp_path):
    good = clip(tmp_path / "a.mp4", "red").rename(tmp_path / "[red]caf\udce9\x1b[2J.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("words")
    bad = [tmp_path / name for name in ("missing.mp4", "empty.mp4", "text.mp4")]
    model = find_model().weights.parent
    done = shotsift("index", *bad, good, "--threads=1", "--model-dir", model, status=1)
    *errors, outcome = done.stderr.splitlines()
    assert [line.split(": ")[:2] for line in errors] == [["error", str(path)] for path in bad]
    assert outcome.endswith(": 1 shot")
    assert r"[red]caf\xe9\x1b[2J.mp4" in shotsift("search", "dog").stdout

    shotsift("remove", tmp_path / "other", status=1)
    shotsift("remove", tmp_path, "--yes")
    assert shotsift("search", "dog").stderr.endswith("the index is empty\n")


def test_reading_creates_no_index(tmp_path):
    assert objects("status")[0]["shots"] == 0
    assert objects("search", "dog") == []
    assert not (tmp_path / "data").exists()


def test_search_works_during_indexing_and_a_killed_run_resumes(tmp_path, capsys):
    def search():
        # In this process, since starting one for each try would cost more than the indexing.
        assert main(["search", "dog", "--limit=100", "--json"]) == 0
        assert process.poll() is None
        return capsys.readouterr().out.splitlines()

    video = clip(tmp_path / "a.mp4", " ".join(["red green blue"] * 8))
    command, slow = [*WEIGHTLESS, "index", video], os.environ | {"SECONDS_A_FRAME": "0.2"}
    with subprocess.Popen(command, env=slow) as process:
        early = eventually(search)
        process.kill()
    assert len(early) < 24
    assert "resumed" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert sorted(hit["start"] for hit in objects("search", "dog", "--limit=100")) == [*range(24)]


def test_serve_indexes_answers_and_stops_cleanly(demo):
    command = [*COMMAND, "serve", demo / "sample.mp4", "--channel=One", "--aired-at=2026-03-04T12Z"]
    environment = os.environ | {"SHOTSIFT_GRPC_PORT": "0"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stderr.readline().split()[-1]
            probes = process.stderr.readline().split()[-1]
            assert process.stderr.readline().endswith(": 8 shots\n")
            with Client(address) as client:
                (hit,) = client.search("a tabby cat up close", limit=1).hits
                assert (hit.start, hit.channel) == (6, "One")
                assert client.thumbnail(hit).startswith(b"\xff\xd8")
            remote = objects("search", "cat", "--server", address, "--data", "nowhere")
            assert remote == objects("search", "cat")
            assert remote[0]["aired_at"] == "2026-03-04T12:00:06.000Z"
            with urlopen(f"{probes}/metrics") as answer:
                assert b'shotsift_shots_total{service="indexer"} 8.0' in answer.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
