import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from shotsift.app.stages import make_scorer
from shotsift.config.settings import Settings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, OutageError, ShotsiftError, StoppedError
from shotsift.extractor.scoring_process import ScoringProcess
from shotsift.media.demo_video import photograph
from shotsift.segmenter.messages import frame_jpeg


def load_pid():
    return lambda jpegs: os.getpid()


def load_when(mark):
    if not mark.exists():
        raise OutageError("bucket", "no answer")
    return len


def ends_soon(pid):
    for _ in range(200):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


def test_scores_are_the_same_apart_and_a_bad_frame_stops_nothing(tmp_path):
    apart, here = (make_scorer(Settings(data=tmp_path), CoreBudget(), follow=False) for _ in "12")
    apart.load_apart(Event())
    assert isinstance(apart.load(), ScoringProcess)
    with pytest.raises(BadInputError, match="not a JPEG"):
        apart([b"text"])
    jpegs = [frame_jpeg(np.asarray(photograph("coffee").resize((224, 224))))]
    assert all(map(np.array_equal, apart(jpegs), here(jpegs)))


def test_a_load_that_fails_says_why_and_is_tried_again(tmp_path):
    score = ScoringProcess(partial(load_when, tmp_path / "mark"), Event())
    with pytest.raises(OutageError, match=r"^bucket: no answer$") as raised:
        score([b""])
    assert raised.value.server == "bucket"
    (tmp_path / "mark").touch()
    assert score([b"", b""]) == 2


def test_it_is_out_of_ctrl_cs_reach_and_its_death_is_an_error():
    score = ScoringProcess(load_pid, Event())
    pid = score([])
    assert os.getpgid(pid) != os.getpgid(0)
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(ShotsiftError, match="ended with status -9"):
        score([])


def test_a_death_at_its_start_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(ShotsiftError, match="ended with status 1"):
        ScoringProcess(partial(len, bytes(10**6)), Event())([])


def test_stopping_does_not_wait_for_the_load():
    score = ScoringProcess(partial(time.sleep, 3600), stopping := Event())
    stopping.set()
    with pytest.raises(StoppedError):
        score([bytes(10**6)])


def test_the_working_folders_files_are_not_imported(tmp_path, monkeypatch):
    for name in ("signal", "pickle", "numpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    assert ScoringProcess(load_pid, Event())([]) != os.getpid()


def test_it_ends_with_its_object():
    pid = ScoringProcess(load_pid, Event())([])
    assert ends_soon(pid)


def test_it_ends_in_mid_load_when_its_parent_is_killed():
    program = """
import functools, threading, time
from shotsift.extractor.scoring_process import ScoringProcess
load = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
score = ScoringProcess(functools.partial(exec, load), threading.Event())
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    assert ends_soon(pid)
