"""Serves the page's files, and each call of the API as a JSON route."""

import json
import logging
from collections.abc import AsyncIterator, Generator, Iterable
from contextlib import AsyncExitStack, closing
from http import HTTPStatus
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message_factory import GetMessageClass
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from shotsift.api.http.access import ended_cookie, is_admitted, is_cross_site, session_cookie
from shotsift.api.http.bodies import BodyReader, TooLargeError
from shotsift.api.http.calls import Call, CallPool
from shotsift.api.http.json_messages import from_json, to_json
from shotsift.api.http.json_values import as_dict
from shotsift.api.outcomes import timed
from shotsift.client.api import SERVICE, Api
from shotsift.core.errors import (
    BadInputError,
    ExistsError,
    NotFoundError,
    RetryError,
    ShotsiftError,
)
from shotsift.core.memory import holding
from shotsift.runtime.listening import ListenOptions
from shotsift.v1.query_pb2 import (
    FilePiece,
    FrameOrigin,
    GetFrameRequest,
    GetTranscriptResponse,
    ShotRef,
)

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
    (ExistsError, HTTPStatus.CONFLICT),
    (BadInputError, HTTPStatus.BAD_REQUEST),
    (RetryError, HTTPStatus.SERVICE_UNAVAILABLE),
    (ShotsiftError, HTTPStatus.INTERNAL_SERVER_ERROR),
)
# Each kind has its own slots, so that slow downloads or a page of thumbnails turn no search away.
_MAX_CALLS = 64
_MAX_DOWNLOADS = 32
_MAX_THUMBNAILS = 128
_PIECE_BYTES = 2**20


class WebSite:
    """An ASGI application. The API is called in threads, and all else runs on the event loop."""

    def __init__(self, api: Api, listening: ListenOptions) -> None:
        self._api = api
        self._listening = listening
        self._bodies = BodyReader()
        self._calls = CallPool(_MAX_CALLS)
        self._downloads = CallPool(_MAX_DOWNLOADS)
        self._thumbnails = CallPool(_MAX_THUMBNAILS)
        self._files = {f"/{f.name}": f for f in _FOLDER.iterdir() if f.suffix in _MEDIA_TYPES}
        self._files["/"] = _FOLDER / "index.html"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A download keeps its slot and its file until it has been sent.
        async with AsyncExitStack() as until_sent:
            try:
                response = await self._route(Request(scope, receive), until_sent)
            except ClientDisconnect:
                return
            except ShotsiftError as error:
                status = next(status for kind, status in _STATUSES if isinstance(error, kind))
                response = _error(status, str(error))
            except Exception:
                logging.getLogger(__name__).exception("a request failed")
                advice = "the call failed; the server's log has the cause"
                response = _error(HTTPStatus.INTERNAL_SERVER_ERROR, advice)
            if isinstance(response, StreamingResponse):
                await response.stream_response(send)  # A download listens for a hang-up itself.
            else:
                await response(scope, receive, send)

    async def _route(self, request: Request, until_sent: AsyncExitStack) -> Response:
        path, is_get = request["path"], request.method in ("GET", "HEAD")
        if is_get and (file := self._files.get(path)):
            return _ok(file.read_bytes(), _MEDIA_TYPES[file.suffix])
        if not path.startswith("/api/"):
            raise NotFoundError("there is no such page; the search is at /")
        if is_cross_site(request, self._listening):
            advice = "requests from other sites are refused; a proxy's name must be in --host-names"
            return _error(HTTPStatus.FORBIDDEN, advice)
        name = path.removeprefix("/api/")
        if name != "logout" and not is_admitted(request, self._listening):
            return _error(HTTPStatus.UNAUTHORIZED, "the token is missing or wrong")
        if is_get and name == "thumbnail":
            return await self._thumbnail(request)
        if is_get and name == "frame":
            return await self._frame(request)
        if name not in ("login", "logout") and name not in SERVICE.methods_by_name:
            raise NotFoundError("there is no such route")
        media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if request.method != "POST" or media_type != _JSON:
            return _error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"send a POST of {_JSON}")
        if name == "logout":
            return _ok(b"{}", _JSON, {"Set-Cookie": ended_cookie(request, self._listening)})
        # The body comes before the slot, so that a slow upload holds none.
        body = await until_sent.enter_async_context(self._bodies.read(request))
        if name == "login":
            answer = json.dumps({"has_token": bool(self._listening.token)}).encode()
            return _ok(answer, _JSON, {"Set-Cookie": session_cookie(request, self._listening)})
        if SERVICE.methods_by_name[name].output_type is FilePiece.DESCRIPTOR:
            call = until_sent.enter_context(self._downloads.admit(request))
            pieces = until_sent.enter_context(closing(self._messages(name, body)))
            return await _download(call, pieces)
        if name == "GetTranscript":
            call = until_sent.enter_context(self._calls.admit(request))
            pieces = _transcript_as_json(self._messages(name, body))
            return await _download(call, until_sent.enter_context(closing(pieces)))
        with timed(name), self._calls.admit(request) as call:
            return await call.run(lambda: self._first_as_json(name, body, until_sent))

    async def _thumbnail(self, request: Request) -> Response:
        given = {name: value for name, value in request.query_params.items() if value}
        shot = from_json(json.dumps(given).encode(), ShotRef())
        with self._thumbnails.admit(request) as call:
            answer = await call.run(lambda: self._api.GetThumbnail(shot))
        return _ok(answer.jpeg, "image/jpeg", {"Cache-Control": "private, max-age=3600"})

    async def _frame(self, request: Request) -> Response:
        given = {name: value for name, value in request.query_params.items() if value}
        fields = {"frame": given.pop("frame", 0), "shot": given}
        wanted = from_json(json.dumps(fields).encode(), GetFrameRequest())
        with self._thumbnails.admit(request) as call:
            answer = await call.run(lambda: self._api.GetFrame(wanted))
        origin = FrameOrigin.Name(answer.origin).removeprefix("FRAME_ORIGIN_").lower()
        headers = {"Cache-Control": "private, max-age=60", "Frame-Origin": origin}
        return _ok(answer.jpeg, "image/jpeg", headers)

    def _messages(self, name: str, body: bytes) -> Generator[Any, None, None]:
        method = SERVICE.methods_by_name[name]
        answer = getattr(self._api, name)(from_json(body, GetMessageClass(method.input_type)()))
        yield from answer if method.server_streaming else [answer]

    def _first_as_json(self, name: str, body: bytes, until_sent: AsyncExitStack) -> Response:
        (text,) = map(to_json, islice(self._messages(name, body), 1))
        if len(text) <= _PIECE_BYTES:
            return _ok(bytes(text), _JSON)
        until_sent.enter_context(holding(len(text)))

        async def contents() -> AsyncIterator[bytes]:
            """In pieces, or the connection would take an uncounted copy of it all."""
            for at in range(0, len(text), _PIECE_BYTES):
                yield bytes(text[at : at + _PIECE_BYTES])

        headers = _HEADERS | {"Content-Length": str(len(text))}
        return StreamingResponse(contents(), headers=headers, media_type=_JSON)


async def _download(call: Call, pieces: Generator[FilePiece, None, None]) -> Response:
    """Waits for the first piece, so that a call that fails still gets its status."""
    (first,) = await call.run(lambda: list(islice(pieces, 1)))

    async def contents() -> AsyncIterator[bytes]:
        piece: FilePiece | None = first
        while piece is not None and call.is_wanted():
            yield piece.content
            piece = await call.run(lambda: next(pieces, None))

    headers = _HEADERS | {"Content-Disposition": "attachment", "Content-Type": first.media_type}
    if first.HasField("start_seconds"):
        headers["Clip-Start"] = f"{first.start_seconds:.3f}"
    if first.notes:
        headers["Export-Notes"] = json.dumps(list(first.notes))
    return StreamingResponse(contents(), headers=headers)


def _transcript_as_json(
    responses: Iterable[GetTranscriptResponse],
) -> Generator[FilePiece, None, None]:
    """Joins the stream into one message, which is sent as it is read."""
    opening, comma, notes = b'{"lines": [', b"", list[str]()
    for response in responses:
        notes += response.notes
        lines = json.dumps([*map(as_dict, response.lines)])[1:-1].encode()
        yield FilePiece(content=opening + (lines and comma + lines), media_type=_JSON)
        opening, comma = b"", b", "
    yield FilePiece(content=f'], "notes": {json.dumps(notes)}}}'.encode())


def _ok(body: bytes, media_type: str, headers: dict[str, str] | None = None) -> Response:
    return Response(body, HTTPStatus.OK, _HEADERS | (headers or {}), media_type)


def _error(status: HTTPStatus, message: str) -> Response:
    return Response(json.dumps({"error": message}), status, _HEADERS, _JSON)
