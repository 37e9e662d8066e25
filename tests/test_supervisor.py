"""How a process ends: after a signal, during its start-up, or once a thread has died."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from deployment import REAL

from shotsift.app.storage import open_catalog

# The entry point, with `work` in place of what the indexer or `index` would do.
PROGRAM = """
import ctypes, sys, threading, time, types
from shotsift.cli import main, service
from shotsift.core.errors import ShotsiftError
from shotsift.runtime import supervisor
from shotsift.runtime.threads import run_together

def hang():
    print("hanging", flush=True)
    threading.Event().wait()

def work(lifecycle, probes=None):
{work}

supervisor.SHUTDOWN_SECONDS = {seconds}
for name, run in [
    ("indexer", lambda _, settings: service.run_service("indexer", settings, work)),
    ("status", lambda *_: work(None)),
]:
    command = types.SimpleNamespace(EXAMPLES="", add_arguments=lambda parser: None, run=run)
    sys.modules["shotsift.cli." + name] = command
main.run()
"""


@contextmanager
def started(command, **options):
    # Tests that run as a background job inherit a Ctrl-C that is ignored.
    restore = signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        signal.signal(signal.SIGINT, restore)
        try:
            yield process
        finally:
            process.kill()


def running(command, work, seconds=50, **options):
    program = PROGRAM.format(work=textwrap.indent(textwrap.dedent(work), "    "), seconds=seconds)
    return started([sys.executable, "-c", program, command], **options)


def status_of(address):

    try:
        with urlopen(address, timeout=10) as answer:
            return answer.status
    except HTTPError as error:
        return error.code


@pytest.mark.parametrize("command", ["indexer", "status"])
def test_a_stuck_thread_is_named_and_left_behind(command):
    work = """
        lifecycle and lifecycle.working()
        run_together({"sealer": hang}, lambda: None)
    """
    with running(command, work, seconds=3) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(10) == 1
        assert "sealer at shotsift.runtime.threads" in process.stderr.read()


def test_a_main_thread_that_is_stuck_outside_python_is_left_behind():
    work = """
        library, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        library.pthread_mutex_lock(mutex)
        threading.Timer(0.2, lambda: print(flush=True)).start()
        library.pthread_mutex_lock(mutex)
    """
    with running("status", work, seconds=3) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(10) == 1
        assert "MainThread" in process.stderr.read()


def test_a_second_signal_ends_it_at_once_but_an_echo_does_not():
    with running("status", 'run_together({"sealer": hang}, lambda: None)') as process:
        process.stdout.readline()
        process.terminate(), process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130


def test_a_failure_reaches_the_log_and_the_probes_while_another_thread_hangs():
    work = """
        lifecycle.working()
        def seal():
            raise ShotsiftError("the seal failed")
        run_together({"sealer": seal, "outbox": hang}, lambda: None)
    """
    with running("indexer", work, seconds=6) as process:
        address = json.loads(process.stderr.readline())["http"]
        entry = json.loads(process.stderr.readline())
        assert (entry["level"], entry["message"]) == ("error", "the seal failed")
        assert [status_of(address + path) for path in ("/healthz", "/readyz")] == [503, 503]
        assert process.wait(15) == 1
        assert "outbox at" in process.stderr.read()


@pytest.mark.parametrize("command", ["indexer", "status"])
def test_the_death_of_a_thread_that_nobody_awaits_stops_the_process(command):
    work = """
        threading.Thread(target=lambda: 1 / 0, name="merge").start()
        lifecycle.stopping.wait() if lifecycle else time.sleep(60)
    """
    with running(command, work) as process:
        assert process.wait(20) == 1
        assert "the thread 'merge' failed: ZeroDivisionError" in process.stderr.read()


def test_a_failure_is_said_once_and_as_an_error():
    work = """
        def seal():
            raise ShotsiftError("the seal failed")
        run_together({"outer": lambda: run_together({"sealer": seal}, tuple)}, tuple)
    """
    with running("status", work) as process:
        assert (process.stderr.read(), process.wait()) == ("error: the seal failed\n", 1)


def test_a_service_that_is_still_starting_stops_cleanly():
    with running("indexer", "hang()") as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(15) == 0


@pytest.mark.parametrize("seconds", [0.2, 60])
def test_ctrl_c_is_never_raised_inside_an_import(tmp_path, seconds):
    (tmp_path / "extension.py").write_text(
        "import time\n"
        "try:\n"
        f"    print(flush=True), time.sleep({seconds})\n"
        "except KeyboardInterrupt:\n"
        "    raise ImportError('numpy.core.multiarray failed to import')\n"
    )
    with running("status", "import extension; hang()", cwd=tmp_path) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read()) == (130, "stopped\n")


def test_ctrl_c_is_not_lost_in_a_finalizer():
    work = """
        type("Slow", (), {"__del__": lambda _: hang()})()
        time.sleep(60)
    """
    with running("status", work) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read()) == (130, "stopped\n")


@pytest.mark.parametrize("module", ["shotsift.cli.options", "numpy", "grpc"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_start_up_stops_serve_cleanly(module, number):
    environment = os.environ | {"PYTHONVERBOSE": "1", "SHOTSIFT_GRPC_PORT": "0"}
    with started([*REAL, "serve", "--http-port=0"], env=environment) as process:
        next(line for line in process.stderr if f"/{module.replace('.', '/')}" in line)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 0


@pytest.mark.parametrize("backend", ["settings", "in_redis"])
def test_ctrl_z_waits_for_the_end_of_a_write(request, backend):
    settings = request.getfixturevalue(backend)
    work = f"""
        from pathlib import PosixPath
        from shotsift.config.settings import Settings
        from shotsift.app.storage import open_catalog
        catalog = open_catalog({settings!r}, create=True)
        with catalog.transaction() as transaction:
            print(flush=True), time.sleep(1)
            transaction.changes["a"] = b"1"
        time.sleep(60)
    """
    with running("status", work, process_group=0) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        with closing(open_catalog(settings)) as catalog:
            assert catalog.get("a") == b"1"
        process.send_signal(signal.SIGCONT), process.terminate()
        assert process.wait(10) == 130
