"""The gRPC service, with health checks and reflection."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from shotsift.api.grpc_requests import MAX_UPLOADS, Receiver
from shotsift.api.outcomes import status_of, timed
from shotsift.api.shards.addresses import PING_MILLISECONDS
from shotsift.client.api import SERVICE, Api
from shotsift.core.deadline import acquired, cancellable
from shotsift.core.errors import ShotsiftError
from shotsift.core.limits import MAX_REQUEST_BYTES
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions

_HEALTH_METHODS = f"/{health.SERVICE_NAME}/"
_SERVICE = SERVICE.full_name
# Past this many calls at once, a new one is refused with RESOURCE_EXHAUSTED.
_MAX_CALLS = 64
_MAX_WATCHERS = 256
# From other replicas, each of which may be running as many calls as this one.
MAX_PEER_CALLS = 512
_THREADS = _MAX_CALLS + _MAX_WATCHERS + MAX_UPLOADS + 16
_GRACE_SECONDS = 5
# A ping waits behind megabytes of a download, so a short limit would cut off a slow link.
_KEEPALIVE_MILLISECONDS, _SILENCE_MILLISECONDS = 10_000, 120_000


class _Calls:
    """Turns the API's methods into gRPC's handlers."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._receiver = Receiver()
        self._watchers = threading.BoundedSemaphore(_MAX_WATCHERS)
        self._others = threading.BoundedSemaphore(_MAX_CALLS)

    def handler(self, method: MethodDescriptor) -> Any:
        """It takes its one request as a stream, so that nothing is read before its turn."""
        name, kind = method.name, GetMessageClass(method.input_type)
        serialize = GetMessageClass(method.output_type).SerializeToString

        def answer(contents: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            receiving = self._receiver.received(kind, contents, context)
            with reported(name, context), receiving as request, self._admitted(name):
                return getattr(self._api, name)(request)

        def stream(contents: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
            receiving = self._receiver.received(kind, contents, context)
            with reported(name, context), receiving as request, self._admitted(name):
                yield from getattr(self._api, name)(request)

        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(stream, response_serializer=serialize)
        return grpc.stream_unary_rpc_method_handler(answer, response_serializer=serialize)

    def _admitted(self, name: str) -> AbstractContextManager[None]:
        """The request comes before the slot, so that a slow upload holds none."""
        room = self._watchers if name == "Watch" else self._others
        return acquired(room, "too many calls are running")


@contextmanager
def reported(name: str, context: grpc.ServicerContext) -> Iterator[None]:
    """Turns an error into the call's status, and times a search."""
    try:
        with timed(name), cancellable(context.is_active):
            yield
    except ShotsiftError as error:
        context.abort(status_of(error), str(error))
    except grpc.RpcError as error:  # It was cancelled while its request was on the way.
        context.abort(status_of(error), "the call was cancelled")
    except Exception as error:
        logging.getLogger(__name__).exception("a call failed")
        context.abort(status_of(error), "the call failed; the server's log has the cause")


class _TokenCheck(grpc.ServerInterceptor):
    """Health checks say only yes or no, and need no token."""

    def __init__(self, listening: ListenOptions) -> None:
        self._listening = listening

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], call: grpc.HandlerCallDetails
    ) -> Any:
        def refuse(requests: object, context: grpc.ServicerContext) -> None:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")

        authorization = str(dict(call.invocation_metadata).get("authorization", ""))
        if self._listening.admits(authorization) or call.method.startswith(_HEALTH_METHODS):
            return continuation(call)
        return grpc.stream_unary_rpc_method_handler(refuse)


@contextmanager
def serving(
    api: Api, listening: ListenOptions, port: int, lifecycle: Lifecycle, peer_calls: Any = None
) -> Iterator[str]:
    """Yields the address. On exit, lets the calls in flight finish."""
    threads = _THREADS + (MAX_PEER_CALLS if peer_calls else 0)
    server = grpc.server(
        ThreadPoolExecutor(threads, thread_name_prefix="query"),
        handlers=[peer_calls] if peer_calls else [],
        interceptors=[_TokenCheck(listening)],
        # Otherwise a second server would share the port in silence.
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            ("grpc.http2.min_ping_interval_without_data_ms", PING_MILLISECONDS // 2),
            *(_keepalive() if peer_calls else ()),
            # Otherwise gRPC widens its windows, and takes in requests that nobody has asked it for.
            ("grpc.http2.bdp_probe", 0),
        ],
        maximum_concurrent_rpcs=threads,
    )
    calls = _Calls(api)
    handlers = {method.name: calls.handler(method) for method in SERVICE.methods}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_SERVICE, handlers)])
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    def show_readiness(ready: bool) -> None:
        states = health_pb2.HealthCheckResponse
        for name in ("", _SERVICE):
            checks.set(name, states.SERVING if ready else states.NOT_SERVING)

    lifecycle.watch_readiness(show_readiness)
    bound = _bind(server, listening, port)
    server.start()
    try:
        yield listening.address(bound)
    finally:
        checks.enter_graceful_shutdown()
        server.stop(_GRACE_SECONDS).wait()


def _keepalive() -> list[tuple[str, int]]:
    """Ends the calls of a replica that has frozen, which would hold their slots and snapshots."""
    return [
        ("grpc.keepalive_time_ms", _KEEPALIVE_MILLISECONDS),
        ("grpc.keepalive_timeout_ms", _SILENCE_MILLISECONDS),
        ("grpc.http2.ping_timeout_ms", _SILENCE_MILLISECONDS),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def _bind(server: grpc.Server, listening: ListenOptions, port: int) -> int:
    address = listening.address(port)
    try:
        if listening.key and listening.certificate:
            pair = listening.key.read_bytes(), listening.certificate.read_bytes()
            return server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        return server.add_insecure_port(address)
    except RuntimeError as error:
        raise ShotsiftError(
            f"cannot listen on {address}; if it is in use, choose another with --grpc-port"
        ) from error
