"""The services as real processes, on real servers."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from scores import records_of

from shotsift.app.status import measuring_lag
from shotsift.app.storage import open_index
from shotsift.config.settings import load_settings
from shotsift.core.errors import RetryError

WEIGHTLESS = [sys.executable, str(Path(__file__).with_name("weightless.py"))]
REAL = [sys.executable, "-m", "shotsift"]


def eventually(probe, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(RetryError):
            if result := probe():
                return result
        time.sleep(0.1)
    raise AssertionError(f"it never came true: {probe()}")


class Service:
    def __init__(self, command, environment, log):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(command, env=environment, stderr=output)

    def entries(self):
        """Fails unless every line of the log is JSON."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def address(self, kind):
        def announced():
            found = next((entry[kind] for entry in self.entries() if kind in entry), None)
            assert found or self.process.poll() is None, self.entries()
            return found

        return eventually(announced)

    def get(self, path, token="", context=None):
        request = Request(self.address("http") + path, headers={"Authorization": f"Bearer {token}"})
        try:
            with urlopen(request, context=context, timeout=60) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            return error.code, ""

    def wait_until_ready(self):
        eventually(lambda: self.get("/readyz")[0] == 200)
        return self

    def samples(self, token=""):
        families = text_string_to_metric_families(self.get("/metrics", token)[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, token="", **labels):
        wanted = (s for s in self.samples(token) if s.name == f"shotsift_{name}")
        return sum(sample.value for sample in wanted if labels.items() <= sample.labels.items())

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(60)


class Serve(Service):
    """`serve` writes its log for people."""

    def entries(self):
        patterns = {"grpc": r"serving gRPC on (\S+)", "http": r"probes are on (\S+)"}
        return [
            {"message": line}
            | {kind: found[1] for kind, p in patterns.items() if (found := re.search(p, line))}
            for line in self._log.read_text().split("\n")[:-1]
        ]


class Deployment:
    """Without servers, it is a data folder for `serve` and `index`."""

    def __init__(self, folder, kafka=None, redis=None):
        self._folder = folder
        self.services = []
        self.environment = {
            "SHOTSIFT_DATA": str(folder / "shared"),
            "SHOTSIFT_KAFKA": kafka.address if kafka else "",
            "SHOTSIFT_REDIS": redis.url if redis else "",
            "SHOTSIFT_NAMESPACE": uuid.uuid4().hex[:8],
            "SHOTSIFT_GRPC_PORT": "0",
            "SHOTSIFT_PARTITIONS": "4",
            "SHOTSIFT_SEGMENT_SHOTS": "16",
            "SHOTSIFT_LEASE_SECONDS": "3",
        }

    @property
    def settings(self):
        return load_settings({}, self.environment)

    def start(self, *arguments, command=WEIGHTLESS, **environment):
        log = self._folder / f"{arguments[0]}-{len(self.services)}.log"
        variables = os.environ | self.environment | environment
        kind = Serve if arguments[0] == "serve" else Service
        self.services.append(kind([*command, *map(str, arguments)], variables, log))
        return self.services[-1]

    def run(self, *arguments, status=0, seconds=180, **environment):
        done = subprocess.run(
            [*WEIGHTLESS, *map(str, arguments)],
            env=os.environ | self.environment | environment,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
        assert status in (None, done.returncode), done.stderr
        return done

    def objects(self, *arguments, **environment):
        output = self.run(*arguments, "--json", **environment).stdout
        return [json.loads(line) for line in output.splitlines()]

    def wait_for_shots(self, shots, seconds=120):
        """Until the index has that many, and no message is waiting."""
        with open_index(self.settings) as index, measuring_lag(self.settings) as measure:

            def settled():
                lags = measure()
                stored = index.snapshot().shots
                return lags is not None and not any(lags.values()) and stored == shots

            eventually(settled, seconds)

    def close(self):
        for service in self.services:
            service.stop(signal.SIGKILL)


def assert_same_index(settings, other):
    """The same shots, frames and ranges exactly, and the same scores but for rounding."""
    with open_index(settings) as one, open_index(other) as two:
        ours, theirs = one.snapshot(), two.snapshot()
        records = [records_of(ours), records_of(theirs)]
    for record in (*records[0], *records[1]):
        record.shot.ClearField("stored_micros")
    assert [record.shot for record in records[0]] == [record.shot for record in records[1]]
    assert ours.ranges.keys() == theirs.ranges.keys()
    for bank, running in ours.ranges.items():
        assert running.shots == theirs.ranges[bank].shots == len(records[0])
        np.testing.assert_array_equal(running.minimum, theirs.ranges[bank].minimum)
        np.testing.assert_array_equal(running.maximum, theirs.ranges[bank].maximum)
        np.testing.assert_allclose(running.total, theirs.ranges[bank].total, atol=1e-9)
    for mine, other in zip(*records, strict=True):
        assert (mine.thumbnail, mine.layers.keys()) == (other.thumbnail, other.layers.keys())
        for name, values in mine.layers.items():
            # In each index, sealing and then merging round a score by up to half a step.
            assert np.abs(values - other.layers[name]).max() <= 2 / 255
    assert all(map(ours.is_complete, ours.sources.values()))
