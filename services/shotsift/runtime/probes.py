"""The HTTP side of every service: /metrics, /healthz and /readyz."""

from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shotsift.runtime.http import Request, Response, Site
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import Listening


class Probes:
    """The two probes say only yes or no, and need no token. Other paths go to `site`."""

    def __init__(self, listening: Listening, lifecycle: Lifecycle) -> None:
        self.site: Site = lambda request: Response(HTTPStatus.NOT_FOUND)
        self._listening = listening
        self._probes = {"/healthz": lifecycle.is_alive, "/readyz": lifecycle.is_ready}

    def __call__(self, request: Request) -> Response:
        if probe := self._probes.get(request.path):
            return Response(HTTPStatus.OK if probe() else HTTPStatus.SERVICE_UNAVAILABLE)
        listening, headers = self._listening, request.headers
        # A web page that points its own name at this machine cannot know the token.
        has_token = listening.token and listening.admits(headers.get("Authorization", ""))
        is_metrics = request.path == "/metrics"
        if not (listening.answers_to(headers.get("Host", "")) or (has_token and is_metrics)):
            advice = b"This server does not answer to that name. Add it to --host-names.\n"
            return Response(HTTPStatus.MISDIRECTED_REQUEST, advice)
        if not is_metrics:
            return self.site(request)
        if listening.token and not has_token:
            return Response(HTTPStatus.UNAUTHORIZED)
        return Response(HTTPStatus.OK, generate_latest(), CONTENT_TYPE_LATEST)
