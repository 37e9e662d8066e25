"""Shares the suite between the processes of `pytest -n 3`. A plain `pytest` is left alone.

The files that run against the clock mostly wait, so they go to one process, in turn, while the
others compute at a lower priority. The other tests that need Kafka go to one process too. Any
other file goes whole to the first process that is free.
"""

import os

import pytest
import servers

AGAINST_THE_CLOCK = (
    "test_faults.py",
    "test_hls.py",
    "test_http.py",
    "test_kafka_outage.py",
    "test_live*.py",
    "test_recording.py",
    "test_supervisor.py",
)
_NICENESS = 5


def pytest_configure(config):
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        # A port lies unbound while its server starts or is killed, and another could take it.
        count = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        servers.PORTS = servers.PORTS[int(worker.removeprefix("gw")) % count :: count]


def is_against_the_clock(item):
    return any(map(item.path.match, AGAINST_THE_CLOCK))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # This cannot be undone, but the files against the clock come first.
    if hasattr(item.config, "workerinput") and not is_against_the_clock(item):
        os.nice(max(0, _NICENESS - os.nice(0)))


def group_of(item):
    if is_against_the_clock(item):
        return "clock"
    # Each process that takes such a test has to run a broker.
    return "kafka" if "kafka" in item.fixturenames else item.path.stem


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        # The longest groups have to start first.
        items.sort(key=lambda item: (group_of(item) != "clock", group_of(item) != "kafka"))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))
