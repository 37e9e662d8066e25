"""A real Kafka broker and a real Redis on loopback. As a program, runs a pair until stopped."""

import base64
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

FETCHED = Path(__file__).resolve().parents[2] / ".servers"
# Below the range that the system hands out, so a port is still free after a restart.
PORTS = range(10_000, 20_000)
_START_SECONDS = 120


def program(name: str) -> str:
    found = shutil.which(name, path=f"{FETCHED / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if not found:
        raise FileNotFoundError(f"{name} is missing; run deploy/local/fetch.sh")
    return found


def free_port() -> int:
    while True:
        port = secrets.choice(PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Server:
    def __init__(self, folder: Path, port: int, command: Sequence[object]) -> None:
        self.folder, self.port = folder, port
        self._command = [str(part) for part in command]
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns once it accepts connections."""
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self._command, stdout=output, stderr=output, cwd=self.folder
            )
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
                return
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"{self._command[0]} did not start:\n{log.read_text()[-3000:]}")

    def send_signal(self, signal_number: int) -> None:
        if self._process is not None:
            self._process.send_signal(signal_number)

    def stop(self, signal_number: int = signal.SIGKILL) -> None:
        if self._process is not None:
            self._process.send_signal(signal_number)
            self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Redis(Server):
    def __init__(self, folder: Path, *options: object, port: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        port = port or free_port()
        defaults = ["--bind", "127.0.0.1", "--port", port, "--appendonly", "yes", "--save", ""]
        super().__init__(folder, port, [program("redis-server"), *defaults, *options])
        self.url = f"redis://127.0.0.1:{port}"


@dataclass(frozen=True)
class Quorum:
    """What the nodes of one Kafka cluster share."""

    controller_ports: Sequence[int]
    cluster_id: str

    @classmethod
    def of(cls, nodes: int) -> Self:
        cluster_id = base64.b32encode(uuid.uuid4().bytes).decode()[:21] + "A"
        return cls([free_port() for _ in range(nodes)], cluster_id)


class Kafka(Server):
    """One node in KRaft mode. `listeners` adds to its plain one, as NAME://127.0.0.1:PORT."""

    def __init__(
        self,
        folder: Path,
        properties: Sequence[str] = (),
        listeners: Sequence[str] = (),
        quorum: Quorum | None = None,
        node: int = 1,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        quorum = quorum or Quorum.of(1)
        port, controller = free_port(), quorum.controller_ports[node - 1]
        voters = [f"{n}@127.0.0.1:{p}" for n, p in enumerate(quorum.controller_ports, 1)]
        self.address = f"127.0.0.1:{port}"
        public = ",".join([f"PLAINTEXT://{self.address}", *listeners])
        file = folder / "server.properties"
        lines = [
            "process.roles=broker,controller",
            f"node.id={node}",
            f"controller.quorum.voters={','.join(voters)}",
            "controller.listener.names=CONTROLLER",
            f"listeners={public},CONTROLLER://127.0.0.1:{controller}",
            f"advertised.listeners={public}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            f"log.dirs={folder / 'data'}",
            "auto.create.topics.enable=false",
            f"offsets.topic.replication.factor={len(voters)}",
            "offsets.topic.num.partitions=1",
            "group.initial.rebalance.delay.ms=0",
            "group.min.session.timeout.ms=1000",
            # A broker that was killed can register again only after this long.
            "broker.session.timeout.ms=3000",
            "broker.heartbeat.interval.ms=500",
            *properties,
        ]
        file.write_text("\n".join(lines))
        java = [
            program("java"),
            *("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", f"{FETCHED / 'kafka'}/*"),
        ]
        if not (folder / "data").exists():
            setup = ["kafka.tools.StorageTool", "format", "-t", quorum.cluster_id, "-c", str(file)]
            subprocess.run([*java, *setup], check=True, stdout=subprocess.DEVNULL)
        super().__init__(folder, port, [*java, "kafka.Kafka", file])


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        kafka, redis = Kafka(FETCHED / "run" / "kafka"), Redis(FETCHED / "run" / "redis")
        for server in (kafka, redis):
            server.start()
            stack.callback(server.stop, signal.SIGTERM)
        print(
            f"export SHOTSIFT_KAFKA={kafka.address}\nexport SHOTSIFT_REDIS={redis.url}", flush=True
        )
        signal.pause()


if __name__ == "__main__":
    main()
