"""Who may use the routes: the page itself, and programs, each with the token if there is one."""

import hmac
import re

from shotsift.runtime.http import Request
from shotsift.runtime.listening import Listening

_COOKIE = "shotsift"


def is_cross_site(request: Request) -> bool:
    """Browsers say where a request comes from, and a form of another site cannot send JSON."""
    headers = request.headers
    if fetched_from := headers.get("Sec-Fetch-Site"):
        return fetched_from not in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")


def is_admitted(request: Request, listening: Listening) -> bool:
    cookies = re.findall(rf"(?:^|; *){_COOKIE}=([0-9a-f]+)", request.headers.get("Cookie", ""))
    return listening.admits(request.headers.get("Authorization", "")) or any(
        hmac.compare_digest(cookie, _ticket(listening)) for cookie in cookies
    )


def session_cookie(listening: Listening) -> str:
    secure = "; Secure" if listening.certificate else ""
    return f"{_COOKIE}={_ticket(listening)}; HttpOnly; SameSite=Strict{secure}"


def _ticket(listening: Listening) -> str:
    """Not the token, which opens gRPC too: a cookie goes to every port of its host."""
    return hmac.new(listening.token.encode(), b"page", "sha256").hexdigest()
