"""Serves the page's files, and each call of the API as a JSON route."""

import json
import threading
from collections.abc import Iterator
from http import HTTPStatus
from itertools import chain
from pathlib import Path
from typing import TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from shotsift.client.api import SERVICE, Api
from shotsift.core.errors import BadInputError, BusyError, NotFoundError, RetryError, ShotsiftError
from shotsift.runtime.http import Request, Response, TooLargeError
from shotsift.runtime.listening import Listening
from shotsift.v1.query_pb2 import FilePiece, ShotRef
from shotsift.web.access import is_admitted, is_cross_site, session_cookie

M = TypeVar("M", bound=Message)

_FOLDER = Path(__file__).with_name("static")
_JSON = "application/json"
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; media-src blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATUSES = (
    (TooLargeError, HTTPStatus.REQUEST_ENTITY_TOO_LARGE),
    (NotFoundError, HTTPStatus.NOT_FOUND),
    (BadInputError, HTTPStatus.BAD_REQUEST),
    (RetryError, HTTPStatus.SERVICE_UNAVAILABLE),
    (ShotsiftError, HTTPStatus.INTERNAL_SERVER_ERROR),
)
_MAX_CALLS = 64


class WebSite:
    def __init__(self, api: Api, listening: Listening) -> None:
        self._api = api
        self._listening = listening
        self._room = threading.BoundedSemaphore(_MAX_CALLS)
        self._files = {f"/{f.name}": f for f in _FOLDER.iterdir() if f.suffix in _MEDIA_TYPES}
        self._files["/"] = _FOLDER / "index.html"

    def __call__(self, request: Request) -> Response:
        if request.method == "GET" and (file := self._files.get(request.path)):
            return _ok(file.read_bytes(), _MEDIA_TYPES[file.suffix])
        if not request.path.startswith("/api/"):
            return _error(HTTPStatus.NOT_FOUND, "there is no such page; the search is at /")
        if is_cross_site(request):
            return _error(HTTPStatus.FORBIDDEN, "requests from other sites are refused")
        if not is_admitted(request, self._listening):
            return _error(HTTPStatus.UNAUTHORIZED, "the token is missing or wrong")
        try:
            return self._route(request, request.path.removeprefix("/api/"))
        except ShotsiftError as error:
            return _error(next(s for kind, s in _STATUSES if isinstance(error, kind)), str(error))

    def _route(self, request: Request, name: str) -> Response:
        if (request.method, name) == ("GET", "thumbnail"):
            jpeg = self._api.GetThumbnail(_parsed(json.dumps(request.parameters), ShotRef())).jpeg
            return _ok(jpeg, "image/jpeg", {"Cache-Control": "private, max-age=3600"})
        if name != "login" and name not in SERVICE.methods_by_name:
            raise NotFoundError("there is no such route")
        if request.method != "POST" or request.headers.get_content_type() != _JSON:
            return _error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"send a POST of {_JSON}")
        if not self._room.acquire(blocking=False):
            raise BusyError("too many calls are running; try again in a moment")
        try:
            body = request.read_body()
            if name == "login":
                return _ok(b"{}", _JSON, {"Set-Cookie": session_cookie(self._listening)})
            return self._call(name, body)
        finally:
            self._room.release()

    def _call(self, name: str, body: bytes) -> Response:
        method = SERVICE.methods_by_name[name]
        answer = getattr(self._api, name)(_parsed(body, GetMessageClass(method.input_type)()))
        first = next(answer) if method.server_streaming else answer
        if isinstance(first, FilePiece):
            pieces: Iterator[FilePiece] = chain([first], answer)
            contents = (piece.content for piece in pieces)
            return _ok(contents, first.media_type, {"Content-Disposition": "attachment"})
        plain = json_format.MessageToDict(
            first, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        return _ok(json.dumps(plain).encode(), _JSON)


def _parsed(text: bytes | str, message: M) -> M:
    try:
        return json_format.Parse(text or "{}", message)
    except (json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise BadInputError(f"the request is malformed: {cause}") from None


def _ok(
    body: bytes | Iterator[bytes], media_type: str, headers: dict[str, str] | None = None
) -> Response:
    return Response(HTTPStatus.OK, body, media_type, _HEADERS | (headers or {}))


def _error(status: HTTPStatus, message: str) -> Response:
    return Response(status, json.dumps({"error": message}).encode(), _JSON, _HEADERS)
