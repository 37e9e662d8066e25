"""A Redis primary and its replica behind one address, as a managed service offers them."""

import socket
import threading
from contextlib import ExitStack, suppress

import redis
from deployment import eventually
from servers import Redis


class Proxy:
    """Leads each new connection to the loopback port `target`, and leaves old ones as they are."""

    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while caller := self._listener.accept()[0]:
                threading.Thread(target=self._join, args=(caller,), daemon=True).start()

    def _join(self, caller):
        with caller, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            back = threading.Thread(target=self._copy, args=(far, caller), daemon=True)
            back.start()
            self._copy(caller, far)
            back.join()

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class ReplicatedRedis:
    def __init__(self, folder):
        quick = "--repl-diskless-sync-delay", "0"
        self.primary, self.replica = (Redis(folder / name, *quick) for name in ("one", "two"))
        self._stack = ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.primary), self._stack.enter_context(self.replica)
        self._proxy = Proxy(self.primary.port)
        self._stack.callback(self._proxy.close)
        self.url = f"redis://127.0.0.1:{self._proxy.port}"
        self.attach_replica()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def attach_replica(self):
        _tell(self.replica, "REPLICAOF", "127.0.0.1", self.primary.port)
        self.wait_for_replica()

    def detach_replica(self):
        """From now on it falls behind."""
        _tell(self.replica, "REPLICAOF", "NO", "ONE")

    def wait_for_replica(self):
        def facts(server):
            return _tell(server, "INFO", "replication")

        eventually(lambda: facts(self.replica).get("master_link_status") == "up")
        written = facts(self.primary)["master_repl_offset"]
        eventually(lambda: facts(self.replica).get("slave_repl_offset", 0) >= written)

    def promote(self):
        """Sends new connections to the replica, and tells the old primary nothing."""
        self.detach_replica()
        self.primary, self.replica = self.replica, self.primary
        self._proxy.target = self.primary.port

    def fail_over(self, *, lagging=False):
        """The old primary becomes the replica, and keeps its connections."""
        if not lagging:
            self.wait_for_replica()
        self.promote()
        self.attach_replica()


def _tell(server, *command):
    with redis.Redis.from_url(server.url, socket_timeout=60) as client:
        return client.execute_command(*command)
