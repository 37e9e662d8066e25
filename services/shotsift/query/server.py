"""The gRPC service, with health checks and reflection."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from shotsift.core.errors import BadInputError, DeadlineError, RetryError, ShotsiftError
from shotsift.index.store import Index
from shotsift.query.engine import SearchEngine
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import Listening
from shotsift.v1 import query_pb2, query_pb2_grpc

_HEALTH_METHODS = f"/{health.SERVICE_NAME}/"
_SERVICE = query_pb2.DESCRIPTOR.services_by_name["QueryService"].full_name
# Past this many calls at once, a new one is refused with RESOURCE_EXHAUSTED.
_MAX_CALLS = 64
_GRACE_SECONDS = 5
_CODES = (
    (BadInputError, grpc.StatusCode.INVALID_ARGUMENT),
    (DeadlineError, grpc.StatusCode.DEADLINE_EXCEEDED),
    (RetryError, grpc.StatusCode.UNAVAILABLE),
    (ShotsiftError, grpc.StatusCode.FAILED_PRECONDITION),
)


class QueryService(query_pb2_grpc.QueryServiceServicer):
    def __init__(
        self, index: Index, engine: SearchEngine, status: Callable[[], query_pb2.GetStatusResponse]
    ) -> None:
        self._index = index
        self._engine = engine
        self._status = status

    def Search(
        self, request: query_pb2.SearchRequest, context: grpc.ServicerContext
    ) -> query_pb2.SearchResponse:
        def check_time() -> None:
            if not context.is_active():
                raise DeadlineError("the caller no longer waits")

        started, code = time.perf_counter(), grpc.StatusCode.OK
        with _status_codes(context):
            try:
                return self._engine.search(request, check_time)
            except Exception as error:
                code = _code(error)
                raise
            finally:
                metrics.QUERIES.labels(code.name).observe(time.perf_counter() - started)

    def FindConcepts(
        self, request: query_pb2.FindConceptsRequest, context: grpc.ServicerContext
    ) -> query_pb2.FindConceptsResponse:
        with _status_codes(context):
            return self._engine.find_concepts(request)

    def GetStatus(
        self, request: query_pb2.GetStatusRequest, context: grpc.ServicerContext
    ) -> query_pb2.GetStatusResponse:
        with _status_codes(context):
            return self._status()

    def GetThumbnail(
        self, request: query_pb2.GetThumbnailRequest, context: grpc.ServicerContext
    ) -> query_pb2.GetThumbnailResponse:
        key = request.source_id, request.shot_number
        with _status_codes(context):
            jpeg = self._index.read(lambda snapshot: snapshot.thumbnail(key))
        if jpeg is None:
            context.abort(grpc.StatusCode.NOT_FOUND, "the index has no such shot")
        return query_pb2.GetThumbnailResponse(jpeg=jpeg)


def _code(error: Exception) -> grpc.StatusCode:
    codes = (code for kind, code in _CODES if isinstance(error, kind))
    return next(codes, grpc.StatusCode.INTERNAL)


@contextmanager
def _status_codes(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except ShotsiftError as error:
        context.abort(_code(error), str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("a call failed")
        context.abort(_code(error), "the call failed; the server's log has the cause")


class _TokenCheck(grpc.ServerInterceptor):
    """Health checks say only yes or no, and need no token."""

    def __init__(self, listening: Listening) -> None:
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
    service: QueryService, listening: Listening, port: int, lifecycle: Lifecycle
) -> Iterator[str]:
    """Yields the address. On exit, lets the calls in flight finish."""
    server = grpc.server(
        ThreadPoolExecutor(_MAX_CALLS, thread_name_prefix="query"),
        interceptors=[_TokenCheck(listening)],
        # Otherwise a second server would share the port in silence.
        options=[("grpc.so_reuseport", 0)],
        maximum_concurrent_rpcs=_MAX_CALLS,
    )
    query_pb2_grpc.add_QueryServiceServicer_to_server(service, server)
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


def _bind(server: grpc.Server, listening: Listening, port: int) -> int:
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
