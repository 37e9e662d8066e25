"""Reads the API's streams."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from shotsift.client.api import Api
from shotsift.core.errors import RetryError, ShotsiftError
from shotsift.v1.query_pb2 import FilePiece, WatchRequest, WatchResponse

_RECONNECT_SECONDS = 0.5


def follow_alerts(api: Api, request: WatchRequest) -> Iterator[WatchResponse]:
    """Yields Watch's responses, and resumes after any outage by advancing `request.after`."""
    log, is_connected = logging.getLogger(__name__), True
    while True:
        try:
            for response in api.Watch(request):
                if response.missed:
                    log.warning("some alerts were deleted for their age before they were read")
                is_connected, request.after = True, response.cursor
                yield response
        except RetryError as error:
            if is_connected:
                log.warning("%s; trying again", error)
            is_connected = False
        time.sleep(_RECONNECT_SECONDS)


def write_pieces(pieces: Iterable[FilePiece], path: Path) -> None:
    """Writes a streamed file to `path`, where it appears whole or not at all."""
    partial = Path(path).absolute().with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(piece.content for piece in pieces)
        partial.replace(path)
    except OSError as error:
        raise ShotsiftError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
