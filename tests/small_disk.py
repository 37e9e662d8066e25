"""A real filesystem that is small enough to fill.

Only root may mount one. As a plugin, this module runs another user's test again as the root of a
namespace. Reaching in through /proc would not do, since SQLite resolves that link and escapes.
PYTEST_DONT_REWRITE
"""

import errno
import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager

import pytest


class NotRootError(Exception):
    pass


@contextmanager
def small_disk(folder, megabytes):
    """Yields the path of an empty filesystem, which is gone afterwards."""
    if os.geteuid():
        raise NotRootError('add pytest_plugins = ["small_disk"] to the test\'s module')
    folder.mkdir(parents=True, exist_ok=True)
    # The shell unmounts it when its input ends, and so even if the tests are killed.
    script = 'mount -t tmpfs -o "size=$1m" tmpfs "$0" && echo mounted && { cat; umount -l "$0"; }'
    with subprocess.Popen(
        ["sh", "-c", script, folder, str(megabytes)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as holder:
        assert holder.stdout.readline() == b"mounted\n", "a tmpfs cannot be mounted here"
        yield folder


def fill(path):
    """Takes all the room that is left, and gives the file whose deletion frees it."""
    filler = path / f"filler-{uuid.uuid4().hex}"
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    return filler


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    try:
        return (yield)
    except NotRootError:
        config = pyfuncitem.config
    options = [f"{name}={config.getoption(name)}" for name in ("--faults", "--fault-seed")]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-qs", f"--basetemp={folder}/tests", *options]
        rerun = subprocess.run(["unshare", "-rm", *command, pyfuncitem.nodeid], cwd=config.rootpath)
    assert rerun.returncode == 0, "it failed in its namespace; see its output"
    return True
