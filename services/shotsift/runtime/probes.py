"""The HTTP side of every service: /metrics, /healthz and /readyz."""

from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions


class Probes:
    """Answers the two probes, which need no token, and /metrics. Other paths go to `site`.

    It answers on the event loop, so it never waits for a thread that calls keep busy.
    """

    def __init__(self, listening: ListenOptions, lifecycle: Lifecycle) -> None:
        self.site: ASGIApp = _plain(HTTPStatus.NOT_FOUND)
        self._listening = listening
        self._probes = {"/healthz": lifecycle.is_alive, "/readyz": lifecycle.is_ready}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._route(Request(scope))(scope, receive, send)

    def _route(self, request: Request) -> ASGIApp:
        if request.method not in ("GET", "HEAD", "POST"):
            return _plain(HTTPStatus.NOT_IMPLEMENTED)
        if probe := self._probes.get(request["path"]):
            return _plain(HTTPStatus.OK if probe() else HTTPStatus.SERVICE_UNAVAILABLE)
        listening, headers = self._listening, request.headers
        # A web page that points its own name at this machine cannot know the token.
        has_token = listening.token and listening.admits(headers.get("Authorization", ""))
        is_metrics = request["path"] == "/metrics"
        if not (listening.answers_to(headers.get("Host", "")) or (has_token and is_metrics)):
            advice = "This server does not answer to that name. Add it to --host-names.\n"
            return PlainTextResponse(advice, HTTPStatus.MISDIRECTED_REQUEST)
        if not is_metrics:
            return self.site
        if listening.token and not has_token:
            return _plain(HTTPStatus.UNAUTHORIZED)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _plain(status: HTTPStatus) -> Response:
    return PlainTextResponse(f"{status.phrase}\n", status)
