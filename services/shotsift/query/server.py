"""The gRPC service, with health checks and reflection."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from shotsift.core.errors import BadInputError, DeadlineError, RetryError, ShotsiftError
from shotsift.index.store import Index
from shotsift.query.engine import SearchEngine
from shotsift.query.status import describe
from shotsift.v1 import query_pb2, query_pb2_grpc

_HOST = "127.0.0.1"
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
    def __init__(self, index: Index, engine: SearchEngine, lag: Callable[[], int]) -> None:
        self._index = index
        self._engine = engine
        self._lag = lag

    def Search(
        self, request: query_pb2.SearchRequest, context: grpc.ServicerContext
    ) -> query_pb2.SearchResponse:
        def check_time() -> None:
            if not context.is_active():
                raise DeadlineError("the caller no longer waits")

        with _status_codes(context):
            return self._engine.search(request, check_time)

    def GetStatus(
        self, request: query_pb2.GetStatusRequest, context: grpc.ServicerContext
    ) -> query_pb2.GetStatusResponse:
        with _status_codes(context):
            return self._index.read(lambda snapshot: describe(snapshot, self._lag()))

    def GetThumbnail(
        self, request: query_pb2.GetThumbnailRequest, context: grpc.ServicerContext
    ) -> query_pb2.GetThumbnailResponse:
        key = request.source_id, request.shot_number
        with _status_codes(context):
            jpeg = self._index.read(lambda snapshot: snapshot.thumbnail(key))
        if jpeg is None:
            context.abort(grpc.StatusCode.NOT_FOUND, "the index has no such shot")
        return query_pb2.GetThumbnailResponse(jpeg=jpeg)


@contextmanager
def _status_codes(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except ShotsiftError as error:
        context.abort(next(code for kind, code in _CODES if isinstance(error, kind)), str(error))
    except Exception:
        logging.getLogger(__name__).exception("a call failed")
        context.abort(grpc.StatusCode.INTERNAL, "the call failed; the server's log has the cause")


@contextmanager
def serving(service: QueryService, port: int) -> Iterator[str]:
    """Listens on loopback, and yields the address. On exit, lets the calls in flight finish."""
    server = grpc.server(
        ThreadPoolExecutor(_MAX_CALLS, thread_name_prefix="query"),
        # Otherwise a second server would share the port in silence.
        options=[("grpc.so_reuseport", 0)],
        maximum_concurrent_rpcs=_MAX_CALLS,
    )
    query_pb2_grpc.add_QueryServiceServicer_to_server(service, server)
    checks = health.HealthServicer()
    checks.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        bound = server.add_insecure_port(f"{_HOST}:{port}")
    except RuntimeError as error:
        raise ShotsiftError(
            f"cannot listen on {_HOST}:{port}; if it is in use, choose another with --grpc-port"
        ) from error
    server.start()
    try:
        yield f"{_HOST}:{bound}"
    finally:
        checks.enter_graceful_shutdown()
        server.stop(_GRACE_SECONDS).wait()
