"""The services during an outage of Kafka, whether the broker has died or only stands still."""

import signal
import threading
import time
from contextlib import closing

from deployment import Deployment, eventually
from feeds import broadcast, paced
from servers import Kafka

from shotsift.app import status
from shotsift.app.storage import open_lease_store


def test_each_service_is_unready_and_obeys_sigterm(tmp_path, redis_server, web):
    """The broker is dead here. The fault test checks the same of a frozen one."""
    address = web.connections("/a", paced(broadcast(120, seconds=1)))
    with (
        Kafka(tmp_path / "kafka") as kafka,
        closing(Deployment(tmp_path, kafka, redis_server)) as deployment,
    ):
        (idle := tmp_path / "empty").mkdir()
        services = [
            deployment.start("segmenter", address, "--channel", "news"),
            deployment.start("segmenter", "--watch", idle),
            deployment.start("extractor"),
            deployment.start("indexer"),
        ]
        eventually(lambda: services[-1].metric("shots_total"))
        for service in services:
            service.wait_until_ready()

        kafka._process.send_signal(signal.SIGKILL)
        eventually(lambda: [service.get("/readyz")[0] for service in services] == [503] * 4, 30)
        for service in services:
            service.process.terminate()
        deadline = time.monotonic() + 30
        statuses = [service.process.wait(deadline - time.monotonic()) for service in services]
        assert statuses == [0] * 4

        assert "live shots could not be sent" in str(services[0].entries())
        with open_lease_store(deployment.settings) as lease_store:
            assert not [key for key in lease_store.read() if key.startswith(("lease/", "member/"))]


def test_a_status_does_not_wait_for_a_broker_that_stands_still(monkeypatch):
    monkeypatch.setattr(status, "_PROMPT_SECONDS", 0.2)
    thawed = threading.Event()
    measure = status.promptly(lambda: thawed.wait(30) and {"indexer": 3})
    assert [measure(), measure()] == [None, None]
    thawed.set()
    assert eventually(measure) == {"indexer": 3}
