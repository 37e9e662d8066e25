"""Reads bytes from files, standard input and the web.

An address may hold secrets anywhere after its host, so errors are made without the libraries' text.
"""

import os
import select
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes, urlsplit

from shotsift.core.errors import BadInputError

if TYPE_CHECKING:
    import requests

_CHUNK_BYTES = 2**18

Chunks = Generator[bytes, None, None]


def file_chunks(path: Path, span: range | None = None) -> Chunks:
    try:
        with path.open("rb") as file:
            file.seek(span.start if span else 0)
            while chunk := file.read(
                min(_CHUNK_BYTES, span.stop - file.tell()) if span else _CHUNK_BYTES
            ):
                yield chunk
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


def standard_input_chunks() -> Chunks:
    """Yields standard input, with empty chunks while nothing comes so that the reader can stop."""
    while True:
        if not select.select([0], [], [], 0.25)[0]:
            yield b""
        elif chunk := os.read(0, _CHUNK_BYTES):
            yield chunk
        else:
            return


class Fetcher:
    """Gets what one source names. A local source reaches only files, and a remote one none."""

    def __init__(self, name: str, root_address: str, timeout_seconds: float) -> None:
        self._name = name
        self._is_local = root_address.startswith("file:")
        self._timeout = timeout_seconds
        # Is called as a part comes in, and may raise, since a trickle never times out.
        self.on_chunk: Callable[[], None] = lambda: None
        self._session: requests.Session | None = None
        # The latest request's address after redirects, and the length and version of its file.
        self.address = root_address
        self.length: int | None = None
        self.version = ""

    def chunks(self, address: str, span: range | None = None) -> Chunks:
        allowed = ("file",) if self._is_local else ("http", "https")
        parts = urlsplit(address)
        if parts.scheme not in allowed:
            raise BadInputError(
                f"{self._name}: its playlist may not name a {parts.scheme}: address"
            )
        self.address = address
        if self._is_local:
            return file_chunks(Path(os.fsdecode(unquote_to_bytes(parts.path))), span)
        return self._download(address, span)

    def content(self, address: str, limit: int, span: range | None = None) -> bytes:
        content = bytearray()
        for chunk in self.chunks(address, span):
            content += chunk
            self.on_chunk()
            if len(content) > limit:
                raise BadInputError(f"{self._name}: a part is past the limit of {limit >> 20} MiB")
        return bytes(content)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def _download(self, address: str, span: range | None) -> Chunks:
        # Slow to import, and files need neither.
        import requests
        import urllib3

        causes = (
            ((requests.exceptions.SSLError,), "its TLS certificate is not trusted"),
            ((requests.Timeout, urllib3.exceptions.TimeoutError), "no answer in time"),
            ((ValueError,), "an address that it names is not a web address"),
        )
        self._session = self._session or requests.Session()
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        try:
            with self._session.get(
                address, headers=headers, stream=True, timeout=self._timeout
            ) as answer:
                if answer.status_code != (206 if span else 200):
                    raise BadInputError(f"{self._name}: the server answered {answer.status_code}")
                self.address, self.length = answer.url, answer.raw.length_remaining
                self.version = answer.headers.get("ETag") or answer.headers.get("Last-Modified", "")
                while chunk := answer.raw.read1(_CHUNK_BYTES, decode_content=True):
                    yield chunk
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            known = (text for kinds, text in causes if isinstance(error, kinds))
            raise BadInputError(f"{self._name}: {next(known, 'the connection failed')}") from None
