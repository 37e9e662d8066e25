"""Reads the API's streams."""

import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from shotsift.client.api import Api
from shotsift.core.atomic import atomic_write
from shotsift.core.errors import RetryError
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
    with atomic_write(Path(path)) as partial, partial.open("wb") as file:
        file.writelines(piece.content for piece in pieces)
