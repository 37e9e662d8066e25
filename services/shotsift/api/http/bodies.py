"""Reads requests' bodies, within a limit on each and a limit on all together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from io import BytesIO

from starlette.requests import Request

from shotsift.core.errors import BadInputError, BusyError
from shotsift.core.limits import MAX_REQUEST_BYTES

_MAX_HELD_BYTES = 256 * 2**20
# A body this small is never refused for want of room, so uploads cannot crowd out searches.
_SMALL_BYTES = 256 * 2**10


class TooLargeError(BadInputError):
    """The request is past the limit on its size. Send less."""


class BodyReader:
    """Only bytes that have arrived count, whatever length was declared. Use it on one loop."""

    def __init__(self) -> None:
        self._held_bytes = 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the body, which counts against the shared limit until the block ends."""
        _check_size(int(request.headers.get("Content-Length", 0)))
        size = 0
        try:
            with BytesIO() as buffer:
                async with aclosing(request.stream()) as chunks:
                    async for chunk in chunks:
                        size += len(chunk)
                        self._held_bytes += len(chunk)
                        _check_size(size)
                        if size > _SMALL_BYTES and self._held_bytes > _MAX_HELD_BYTES:
                            raise BusyError("too much is being uploaded; try again in a moment")
                        buffer.write(chunk)
                body = buffer.getvalue()
            yield body
        finally:
            self._held_bytes -= size


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_REQUEST_BYTES:
        raise TooLargeError(f"the request is over {MAX_REQUEST_BYTES >> 20} MiB")
