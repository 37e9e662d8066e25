"""Names the way that a call ended by its gRPC status, and times searches by it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import RpcError, StatusCode

from shotsift.core.errors import (
    BadInputError,
    BusyError,
    DeadlineError,
    ExistsError,
    NotFoundError,
    RetryError,
    ShotsiftError,
)
from shotsift.runtime import metrics

_CODES = (
    (NotFoundError, StatusCode.NOT_FOUND),
    (ExistsError, StatusCode.ALREADY_EXISTS),
    (BusyError, StatusCode.RESOURCE_EXHAUSTED),
    (BadInputError, StatusCode.INVALID_ARGUMENT),
    (DeadlineError, StatusCode.DEADLINE_EXCEEDED),
    (RetryError, StatusCode.UNAVAILABLE),
    (ShotsiftError, StatusCode.FAILED_PRECONDITION),
    (RpcError, StatusCode.CANCELLED),
)


def status_of(error: Exception) -> StatusCode:
    return next((code for kind, code in _CODES if isinstance(error, kind)), StatusCode.INTERNAL)


@contextmanager
def timed(method: str) -> Iterator[None]:
    started, code = time.perf_counter(), StatusCode.OK
    try:
        yield
    except Exception as error:
        code = status_of(error)
        raise
    finally:
        if method == "Search":
            metrics.QUERIES.labels(code.name).observe(time.perf_counter() - started)
