"""`add` and `remove` with --server, in a cluster."""

import json
import signal

import pytest
from clips import clip
from commands import main
from deployment import eventually
from desk import Desk

from shotsift.api.grpc_server import serving
from shotsift.cli.service import listening
from shotsift.client import Client
from shotsift.runtime.lifecycle import Lifecycle


@pytest.fixture
def address(deployment, tmp_path):
    """The query service runs in this process, which is quicker."""
    allowed = {"SHOTSIFT_ALLOW_FOLDERS": str(tmp_path / "inbox"), "SHOTSIFT_LEASE_SECONDS": "2"}
    deployment.environment |= allowed
    settings = deployment.settings
    with (
        Desk(settings, allow_removal=True) as desk,
        serving(desk.api, listening(settings), 0, Lifecycle()) as address,
    ):
        yield address


def test_a_request_passes_to_another_segmenter(deployment, address, tmp_path, capsys):
    (inbox := tmp_path / "inbox").mkdir()
    for seed in range(2):
        clip(inbox / f"{seed}.mp4", "red green blue", seed=seed)
    first = deployment.start("segmenter")

    def run(*words, status=0):
        assert main([*map(str, words), "--server", address]) == status
        return capsys.readouterr()

    assert "waiting" in run("add", inbox, "--channel=One").out
    with Client(address) as client:
        eventually(lambda: client.intake().intakes[0].activity == "indexing the last shots")
    assert "stop it first" in run("remove", inbox, "--yes", status=1).err
    first.stop(signal.SIGKILL)
    second = deployment.start("segmenter")
    deployment.start("extractor"), deployment.start("indexer")
    done = json.loads(run("add", inbox, "--channel=One", "--wait", "--json").out)
    assert (done["state"], done["files"], done["shots"]) == ("done", 2, 6)

    (inbox / "bad.mp4").write_text("no video")
    failed = run("add", inbox / "bad.mp4", tmp_path, "--wait", status=1).err
    assert "bad.mp4: not a video" in failed and "outside the allowed folders" in failed
    assert "taken off the list" in run("remove", inbox / "bad.mp4", "--forget").err
    listed = run("add", "--list")
    assert listed.out.split()[5:] == [done["id"], "done", "6", "One", str(inbox)]
    assert f"allowed folders: {inbox}" in listed.err

    assert "2 of the index's 2 sources, with 6 shots" in run("remove", inbox, status=1).err
    assert "sources removed: 1, with 3 shots" in run("remove", inbox / "0.mp4").err
    assert "not in the index" in run("remove", inbox / "0.mp4", status=1).err
    run("remove", "--channel=one", "--yes")
    assert run("add", "--list").out == ""
    assert second.stop() == 0


def test_without_a_server_the_request_waits_in_the_data_folder(tmp_path, capsys):
    assert main(["add", str(tmp_path)]) == 1
    assert main(["add", str(tmp_path), "--watch", "--allow-folders", str(tmp_path)]) == 0
    assert main(["remove", str(tmp_path), "--stop"]) == 0
    assert f"{tmp_path}: stopped; its shots stay" in capsys.readouterr().err
