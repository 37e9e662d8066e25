"""Makes one HTTP POST under one deadline, however slowly the receiver answers."""

import socket
import threading
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from shotsift.core.deadline import call_within


def post_json(url: str, body: bytes, timeout_seconds: float) -> int:
    """Posts the body and returns the status, or raises RequestException. It follows no redirect."""
    adapter = _AbortableAdapter()

    def post() -> int:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, adapter)
            with session.post(
                url,
                data=body,
                headers={"Content-Type": "application/json"},
                timeout=timeout_seconds,
                allow_redirects=False,
                stream=True,
            ) as answer:
                return answer.status_code

    try:
        # The library's timeout starts afresh at each byte, and does not cover the name's look-up.
        return call_within(timeout_seconds, post, requests.Timeout(), "post")
    finally:
        adapter.abort()


class _AbortableAdapter(HTTPAdapter):
    """Lets another thread end its connections, so that a late post leaves no thread behind."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._is_aborted = False

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        plain = pool.ConnectionCls
        members = {"_new_conn": lambda connection: self._keep(plain._new_conn(connection))}
        pool.ConnectionCls = type(plain.__name__, (plain,), members)
        return pool

    def abort(self) -> None:
        with self._lock:
            self._is_aborted = True
            for kept in self._sockets:
                with kept, suppress(OSError):
                    kept.shutdown(socket.SHUT_RDWR)

    def _keep(self, opened: socket.socket) -> socket.socket:
        with self._lock:
            if self._is_aborted:
                opened.close()
                raise TimeoutError
            # A copy, since TLS takes the original over.
            self._sockets.append(opened.dup())
        return opened
