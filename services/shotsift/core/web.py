"""Requests to web servers on behalf of one source. Slow to import, so import it where it is used.

An address may hold secrets anywhere after its host, so errors are made without the libraries' text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urljoin, urlsplit

import requests
import urllib3
from requests.auth import AuthBase, HTTPBasicAuth, HTTPDigestAuth

from shotsift.core.channels import WEB_SCHEMES, AddressCheck, scheme_of, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers

_MOST_REDIRECTS = 10
# Not every server that wants a password asks for it.
_REFUSALS = (401, 403, 404)
_CAUSES = (
    ((requests.exceptions.SSLError,), "its TLS certificate is not trusted"),
    ((requests.Timeout, urllib3.exceptions.TimeoutError), "no answer in time"),
    ((ValueError,), "an address that it names is not a web address"),
)
_DIGEST = re.compile(r"(?:^|,\s*)Digest\s+", re.IGNORECASE)
# What HTTPDigestAuth can compute. A challenge that names no algorithm means MD5.
_OTHER_ALGORITHM = re.compile(r'algorithm="?+(?!(MD5|MD5-sess|SHA-256)"?\s*(,|$))', re.IGNORECASE)


class WebSession:
    """Keeps a source's cookies, and sends its password and headers only to its own server.

    Every request goes through `check_address` first, and so does every redirect.
    """

    def __init__(self, name: str, source: str, check_address: AddressCheck | None = None) -> None:
        self._name, self._check_address = name, check_address
        address, self._headers = split_headers(source)
        parts = urlsplit(address)
        login, _, place = parts.netloc.rpartition("@")
        # It has no password, so that no address which is made from it has one.
        self.address = address.replace(parts.netloc, place, 1)
        user, _, password = login.partition(":")
        self._basic = HTTPBasicAuth(unquote_to_bytes(user), unquote_to_bytes(password))
        # Digest sends nothing until it is asked, so a camera's password never travels in the clear.
        self._login: AuthBase | None = _Digest(unquote(user), unquote(password)) if login else None
        self._session = _Session()

    @contextmanager
    def get(
        self, address: str, timeout_seconds: float, span: range | None = None
    ) -> Iterator[requests.Response]:
        """Gives a successful answer whose body is unread. Any failure is a BadInputError."""
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                with self._answer(address, timeout_seconds, span) as answer:
                    if answer.status_code == (206 if span else 200):
                        yield answer
                        return
                    if not answer.is_redirect:
                        raise BadInputError(f"{self._name}: {self._refusal(answer)}")
                    # http.client reads headers as Latin-1, and servers send UTF-8.
                    location = answer.headers["Location"].encode("latin-1").decode()
                    address = urljoin(answer.url, location)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            known = (text for kinds, text in _CAUSES if isinstance(error, kinds))
            raise BadInputError(f"{self._name}: {next(known, 'the connection failed')}") from None
        raise BadInputError(f"{self._name}: it redirects more than {_MOST_REDIRECTS} times")

    def close(self) -> None:
        self._session.close()

    def _answer(self, address: str, timeout: float, span: range | None) -> requests.Response:
        if scheme_of(address) not in WEB_SCHEMES:
            raise ValueError
        request = self._session.prepare_request(requests.Request("GET", address))
        # Only the prepared address is sure to name the host that will be called.
        url = request.url or ""
        if self._check_address:
            self._check_address(url)
        login = self._login if self._is_own(url) else None
        for name, value in self._headers.items() if self._is_own(url) else ():
            earlier = request.headers.get(name) if name == "Cookie" else None
            text = value.encode().decode("latin-1")
            request.headers[name] = f"{text}; {earlier}" if earlier else text
        if span:
            request.headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
        if login:
            request.prepare_auth(login)
        settings = self._session.merge_environment_settings(url, {}, True, None, None)
        answer = self._session.send(request, timeout=timeout, allow_redirects=False, **settings)
        if isinstance(login, _Digest) and not login.was_asked and answer.status_code in _REFUSALS:
            answer.close()
            self._login = self._basic
            return self._answer(address, timeout, span)
        return answer

    def _is_own(self, url: str) -> bool:
        """Returns whether scheme, host and port are the source's, or its move up to HTTPS."""
        own = requests.Request("GET", self.address).prepare().url or ""
        return not self._session.should_strip_auth(own, url)  # type: ignore[no-untyped-call]

    def _refusal(self, answer: requests.Response) -> str:
        if answer.status_code == 200:  # Only a request for a span can fail so.
            return "the server ignores byte ranges, which the playlist needs"
        cause = f"the server answered {answer.status_code}"
        # A server that misses a header may refuse with any of these.
        is_refusal = 400 <= answer.status_code < 500
        if is_refusal and not self._is_own(answer.url) and (self._login or self._headers):
            return (
                f"it leads to {shown_address(answer.url)}, which answered {answer.status_code}; "
                "a password or header, even the user agent, "
                f"goes only to {shown_address(self.address)}"
            )
        if answer.status_code != 401:
            return cause
        if isinstance(self._login, _Digest) and "Authorization" not in answer.request.headers:
            return f"{cause}; of digest logins, only MD5 and SHA-256 with qop=auth are supported"
        return f"{cause}; " + ("it refused the password" if self._login else "it wants a password")


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Finds none, or requests would read a redirect's body however long it is."""


class _Digest(HTTPDigestAuth):
    was_asked = False

    def handle_401(self, r: requests.Response, **kwargs: Any) -> requests.Response:
        """Answers the first challenge that it can (RFC 7616, 3.7). requests would mix them up."""
        challenges = _DIGEST.split(r.headers.get("WWW-Authenticate", ""))[1:]
        if r.status_code != 401 or not challenges:
            return r
        self.was_asked = True
        for challenge in challenges:
            is_whole = "realm=" in challenge and "nonce=" in challenge
            if is_whole and not _OTHER_ALGORITHM.search(challenge):
                r.headers["WWW-Authenticate"] = "Digest " + challenge.replace(", auth", ",auth")
                r.close()  # Its body may be endless.
                return super().handle_401(r, **kwargs)  # type: ignore[no-untyped-call,no-any-return]
        return r
