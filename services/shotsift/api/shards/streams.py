"""One call to another query replica. Every call is a stream both ways."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from shotsift.api.shards import addresses
from shotsift.api.shards.event_loop import submit
from shotsift.core import errors
from shotsift.core.deadline import check_time
from shotsift.index.shards import SpreadingError
from shotsift.index.shot_refs import NoSuchShotError

_CHECK_SECONDS = 0.1
_ERRORS = {
    grpc.StatusCode.NOT_FOUND: errors.NotFoundError,
    grpc.StatusCode.ALREADY_EXISTS: errors.ExistsError,
    grpc.StatusCode.INVALID_ARGUMENT: errors.BadInputError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.BusyError,
    grpc.StatusCode.FAILED_PRECONDITION: errors.ShotsiftError,
}


class RemoteStream:
    """Its errors never give the replica's address. gRPC's own error is their cause."""

    def __init__(
        self, start: Callable[[], Any], parse: Callable[[bytes], Any], shards: tuple[int, ...]
    ) -> None:
        """`start` makes the call, on the event loop."""
        self._start, self._parse, self._shards = start, parse, shards
        self._call: Any = None
        self._responses: AsyncGenerator[bytes, None]
        self._next: Future[bytes | None] | None = None

    def send(self, request: Message) -> None:
        check_time()
        self._next = submit(self._ask(request.SerializeToString()))

    def receive(self) -> Any:
        """Gives None after the last response. It stops waiting once `check_time` fails."""
        coming, self._next = self._next or submit(self._read()), None
        try:
            while not coming.done():
                with suppress(TimeoutError):
                    coming.exception(_CHECK_SECONDS)
                check_time()
            content = coming.result()
        except grpc.RpcError as error:
            raise self._explained(error) from error
        except (grpc.aio.UsageError, CancelledError) as error:  # The channel was closed.
            raise errors.ShardUnavailableError(self._shards, "the replica has left") from error
        return None if content is None else self._parse(content)

    def close(self) -> None:
        submit(self._cancel())

    async def _ask(self, request: bytes) -> bytes | None:
        if self._call is None:
            self._call = self._start()
            self._responses = aiter(self._call)
            self._call.add_done_callback(partial(_cancel_with, asyncio.current_task()))
        with suppress(asyncio.InvalidStateError):  # The call has ended, and reading says why.
            await self._call.write(request)
        return await self._read()

    async def _read(self) -> bytes | None:
        return await anext(self._responses, None)

    async def _cancel(self) -> None:
        if self._call is not None:
            self._call.cancel()
            # It holds the last response, in a cycle that only a rare collection would free.
            with suppress(RuntimeError):  # It is being read, and so ends by itself.
                await self._responses.aclose()

    def _explained(self, error: Any) -> errors.ShotsiftError:
        kind = dict([*(error.trailing_metadata() or ())]).get(addresses.ERROR)
        if kind == SpreadingError.__name__:
            return SpreadingError()
        if kind == NoSuchShotError.__name__:
            return NoSuchShotError(error.details())
        if kind and error.code() in _ERRORS:
            return _ERRORS[error.code()](error.details())
        cause = error.details() if kind else "the replica does not answer"
        return errors.ShardUnavailableError(self._shards, str(cause))


def _cancel_with(task: Any, call: Any) -> None:
    """gRPC's first write waits for ever if its call is cancelled while it connects."""
    if call.cancelled():
        task.cancel()
