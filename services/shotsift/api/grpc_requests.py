"""Reads gRPC's request messages, so that many large ones cannot fill the memory."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import grpc
from google.protobuf.message import DecodeError, Message

from shotsift.api.field_count import count_fields
from shotsift.core.errors import BadInputError, BusyError
from shotsift.core.limits import MAX_REQUEST_FIELDS, MEMORY_WAIT_SECONDS
from shotsift.core.memory import MemoryPool, check_field_count

# gRPC tells neither a message's size nor its progress until all of it has come. So a small call
# cannot be told from a large one, and as many may arrive at once as may run.
MAX_UPLOADS = 64
# Within the wait for a turn, so that stalled uploads turn no call away.
_SLOW_UPLOAD_SECONDS = MEMORY_WAIT_SECONDS - 1
_CHECK_SECONDS = 0.25
_MESSAGES_BYTES = 512 * 2**20
_SMALL_MESSAGE_BYTES = 2**20


class Receiver:
    """Reads the requests of all of a server's calls, within shared limits."""

    def __init__(self) -> None:
        # When each began, oldest first.
        self._uploads: dict[grpc.ServicerContext, float] = {}
        self._changed = threading.Condition()
        # A message that waited for room would be in memory all the same.
        self._pool = MemoryPool(_MESSAGES_BYTES, wait_seconds=0)

    @contextmanager
    def received(
        self, kind: type[Message], contents: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[Message]:
        """Yields a call's request, and counts its memory until the call ends."""
        with ExitStack() as stack:
            with self._turn(context):
                if (content := next(contents, None)) is None:
                    raise BadInputError("the call has no request")
                if len(content) > _SMALL_MESSAGE_BYTES:
                    self._pool.take(len(content))
                    stack.callback(self._pool.give_back, len(content))
                request = _parsed(kind, content)
                del content
            yield request

    @contextmanager
    def _turn(self, context: grpc.ServicerContext) -> Iterator[None]:
        """A slow upload is cancelled only when every turn is taken and another call needs one."""
        until = time.monotonic() + MEMORY_WAIT_SECONDS
        with self._changed:
            while len(self._uploads) >= MAX_UPLOADS:
                oldest, began = next(iter(self._uploads.items()))
                if (now := time.monotonic()) > began + _SLOW_UPLOAD_SECONDS:
                    del self._uploads[oldest]
                    oldest.cancel()
                elif now > until:
                    raise BusyError("too many requests are arriving; try again in a moment")
                else:
                    self._changed.wait(_CHECK_SECONDS)
            self._uploads[context] = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                self._uploads.pop(context, None)
                self._changed.notify()


def _parsed(kind: type[Message], content: bytes) -> Message:
    try:
        if len(content) > MAX_REQUEST_FIELDS:
            count = count_fields(memoryview(content), kind.DESCRIPTOR, MAX_REQUEST_FIELDS)
            check_field_count(count)
        return kind.FromString(content)
    except DecodeError:
        raise BadInputError("the request is malformed") from None
