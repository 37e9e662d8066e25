"""The gRPC service that query replicas offer each other: one shard's calls, and searches."""

import hmac
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from shotsift.api.grpc_server import MAX_PEER_CALLS, reported
from shotsift.api.shards import addresses
from shotsift.api.shards.routing import Routing, counted
from shotsift.client.api import SERVICE
from shotsift.core.deadline import acquired
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.query.shards.serving import answer_steps
from shotsift.v1.shards_pb2 import ShardRequest

_Answer = Callable[[Iterator[bytes], dict[str, Any]], Iterator[Message]]


class PeerCalls:
    """Answers from this process's own copy of a shard, whoever holds it by now.

    So these calls never wait for another replica. They also have threads of their own, which the
    public calls that wait for them cannot take, and replicas cannot deadlock.
    """

    def __init__(self, routing: Routing, key: str) -> None:
        self._routing = routing
        self._key = key.encode()
        self._slots = threading.BoundedSemaphore(MAX_PEER_CALLS)

    def handler(self) -> Any:
        answers: dict[str, _Answer] = {m.name: partial(self._forward, m) for m in SERVICE.methods}
        answers[addresses.EXCHANGE] = self._exchange
        answers[addresses.PING] = lambda contents, metadata: iter(())
        handlers: dict[str, Any] = {
            name: grpc.stream_stream_rpc_method_handler(partial(self._run, answer))
            for name, answer in answers.items()
        }
        return grpc.method_handlers_generic_handler(addresses.PEER_SERVICE, handlers)

    def _run(
        self, answer: _Answer, contents: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        metadata: dict[str, Any] = dict(context.invocation_metadata())
        if not hmac.compare_digest(metadata.get(addresses.KEY, "").encode(), self._key):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "this is another query replica")
        busy = "too many calls are running"
        with reported("", context), _marked(context):
            # Before any refusal, whose cause a caller that is still writing would not learn.
            first = [*islice(contents, 1)]
            with acquired(self._slots, busy):
                for response in answer(chain(first, contents), metadata):
                    yield response.SerializeToString()

    def _forward(
        self, method: MethodDescriptor, contents: Iterator[bytes], metadata: dict[str, Any]
    ) -> Iterator[Message]:
        if (content := next(contents, None)) is None:
            raise BadInputError("the call has no request")
        service = self._routing.local(int(metadata[addresses.SHARD]))
        call = getattr(counted(service, int(metadata[addresses.COUNT])), method.name)
        response = call(GetMessageClass(method.input_type).FromString(content))
        yield from response if method.server_streaming else [response]

    def _exchange(self, contents: Iterator[bytes], metadata: dict[str, Any]) -> Iterator[Message]:
        requests = map(ShardRequest.FromString, contents)
        return answer_steps(requests, lambda shard: self._routing.local(shard).engine.served)


@contextmanager
def _marked(context: grpc.ServicerContext) -> Iterator[None]:
    """Lets the caller tell a shard's own error from a failure on the way."""
    try:
        yield
    except ShotsiftError as error:
        context.set_trailing_metadata(((addresses.ERROR, type(error).__name__),))
        raise
