"""Who may use the routes: the page itself, and programs, each with the token if there is one."""

import hmac
import re

from starlette.requests import Request

from shotsift.runtime.listening import ListenOptions


def is_cross_site(request: Request, listening: ListenOptions) -> bool:
    """Browsers say where a request comes from, and a form of another site cannot send JSON."""
    headers = request.headers
    if fetched_from := headers.get("Sec-Fetch-Site"):
        return fetched_from not in ("same-origin", "none")
    if "Origin" not in headers:
        return False
    # A proxy may put its own Host in place of the browser's, so the given names count too.
    origin = headers["Origin"].partition("://")[2]
    return origin != headers.get("Host") and not listening.is_named(origin)


def is_admitted(request: Request, listening: ListenOptions) -> bool:
    pattern = rf"(?:^|; *){_cookie_name(request, listening)}=([0-9a-f]+)"
    return listening.admits(request.headers.get("Authorization", "")) or any(
        hmac.compare_digest(cookie, _ticket(listening))
        for cookie in re.findall(pattern, request.headers.get("Cookie", ""))
    )


def session_cookie(request: Request, listening: ListenOptions) -> str:
    return _cookie(request, listening, _ticket(listening))


def ended_cookie(request: Request, listening: ListenOptions) -> str:
    return f"{_cookie(request, listening, '')}; Max-Age=0"


def _cookie(request: Request, listening: ListenOptions, value: str) -> str:
    # Where TLS ends at a proxy, only the browser's Origin tells of it.
    has_tls = listening.certificate or request.headers.get("Origin", "").startswith("https://")
    secure = "; Secure" if has_tls else ""
    return f"{_cookie_name(request, listening)}={value}; HttpOnly; SameSite=Strict{secure}"


def _cookie_name(request: Request, listening: ListenOptions) -> str:
    """Differs between two servers on one host, whose cookies a browser keeps together."""
    port = "".join(re.findall(r":\d+$", request.headers.get("Host", "")))
    return f"shotsift-{_signed(listening, f'name{port}')[:12]}"


def _ticket(listening: ListenOptions) -> str:
    """Not the token, which opens gRPC too: a cookie goes to every port of its host."""
    return _signed(listening, "page")


def _signed(listening: ListenOptions, text: str) -> str:
    return hmac.new(listening.token.encode(), text.encode(), "sha256").hexdigest()
