"""Reads bytes from files, standard input and the web."""

import copy
import os
import select
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote_to_bytes, urlsplit

from shotsift.core.channels import WEB_SCHEMES, AddressCheck
from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError

if TYPE_CHECKING:
    from shotsift.core.web import WebSession

_CHUNK_BYTES = 2**18

Chunks = Generator[bytes, None, None]


def file_chunks(path: Path, span: range | None = None) -> Chunks:
    check_path(path)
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


def local_path(address: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(address).path)))


class Fetcher:
    """Gets what one source names. A local source reaches only files, and a remote one none."""

    def __init__(
        self,
        name: str,
        source: str,
        timeout_seconds: float = 30,
        check_address: AddressCheck | None = None,
    ) -> None:
        self.name = name
        self._timeout = timeout_seconds
        # Is called as a part comes in, and may raise, since a trickle never times out.
        self.on_chunk: Callable[[], None] = lambda: None
        self._web: WebSession | None = None
        if not source.startswith("file:"):
            from shotsift.core import web

            self._web = web.WebSession(name, source, check_address)
        # The latest request's address after redirects, and the length and version of its file.
        self.address = self.root = self._web.address if self._web else source
        self.length: int | None = None
        self.version = ""

    def sibling(self, timeout_seconds: float | None = None) -> Self:
        """Returns a fetcher that shares this one's cookies and login."""
        sibling = copy.copy(self)
        sibling._timeout = timeout_seconds or self._timeout
        sibling.on_chunk = lambda: self.on_chunk()
        return sibling

    def chunks(self, address: str, span: range | None = None) -> Chunks:
        scheme = address.partition(":")[0].lower()
        if scheme not in (WEB_SCHEMES if self._web else ("file",)):
            raise BadInputError(f"{self.name}: its playlist may not name a {scheme}: address")
        self.address = address
        if self._web:
            return self._download(self._web, address, span)
        return file_chunks(local_path(address), span)

    def content(self, address: str, limit: int, span: range | None = None) -> bytes:
        return self.whole(self.chunks(address, span), limit)

    def whole(self, chunks: Iterable[bytes], limit: int) -> bytes:
        content = bytearray()
        for chunk in chunks:
            content += chunk
            self.on_chunk()
            if len(content) > limit:
                raise BadInputError(f"{self.name}: a part is past the limit of {limit >> 20} MiB")
        return bytes(content)

    def close(self) -> None:
        if self._web:
            self._web.close()

    def _download(self, web: "WebSession", address: str, span: range | None) -> Chunks:
        with web.get(address, self._timeout, span) as answer:
            self.address, self.length = answer.url, answer.raw.length_remaining
            self.version = answer.headers.get("ETag") or answer.headers.get("Last-Modified", "")
            while chunk := answer.raw.read1(_CHUNK_BYTES, decode_content=True):
                yield chunk
