"""Keeps a channel list that is on the web."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import closing

from shotsift.config.m3u import m3u_channels
from shotsift.core.channels import Channel, is_hls, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES

_REFRESH_SECONDS, _RETRY_SECONDS = 3600, 60
_TIMEOUT_SECONDS, _DOWNLOAD_SECONDS = 15, 120
_LIKE_A_LIST = re.compile(r"https?://[^|]*(\.m3u([?|]|$)|[?&]type=m3u)", re.IGNORECASE)


class _NotAListError(BadInputError):
    """The server answered, but with something else."""


def may_be_a_list(source: str) -> bool:
    return bool(_LIKE_A_LIST.match(source))


class WebList:
    """Fetches the list now. If its server is down, it only warns, unless it `must_answer`."""

    def __init__(
        self,
        source: str,
        warn: Callable[[str], None],
        *,
        must_answer: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._source, self._shown = source, shown_address(source)
        self._warn, self._clock = warn, clock
        self._channels: list[Channel] = []
        self._text = self._problem = ""
        self._due = 0.0
        self._refresh(fatal=(BadInputError if must_answer else _NotAListError,))

    def channels(self) -> list[Channel]:
        """Never waits, since the caller has leases to renew."""
        if self._clock() >= self._due:
            self._due = self._clock() + _REFRESH_SECONDS
            threading.Thread(target=self._refresh, name="channel list", daemon=True).start()
        return self._channels

    def _refresh(self, fatal: tuple[type[Exception], ...] = ()) -> None:
        try:
            text, base = self._download()
            if text != self._text:
                channels = list(m3u_channels(text, self._shown, self._warn, base))
                if not channels:
                    raise BadInputError(f"{self._shown}: it lists no channels")
                self._channels, self._text = channels, text
            self._problem, self._due = "", self._clock() + _REFRESH_SECONDS
        except BadInputError as error:
            if isinstance(error, fatal):
                raise
            if str(error) != self._problem:
                self._warn(f"{error}; the channel list will be fetched again each minute")
            self._problem, self._due = str(error), self._clock() + _RETRY_SECONDS

    def _download(self) -> tuple[str, str]:
        """Returns the list, and its address after redirects."""
        from shotsift.core.web import WebSession

        content, deadline = bytearray(), self._clock() + _DOWNLOAD_SECONDS
        with (
            closing(WebSession(self._shown, self._source)) as web,
            web.get(web.address, _TIMEOUT_SECONDS) as answer,
        ):
            while chunk := answer.raw.read1(2**18, decode_content=True):
                content += chunk
                if b"\0" in chunk:
                    raise _NotAListError(f"{self._shown}: not an M3U list in UTF-8")
                if len(content) > MAX_TEXT_FILE_BYTES:
                    limit = MAX_TEXT_FILE_BYTES >> 20
                    raise BadInputError(f"{self._shown}: larger than the limit of {limit} MiB")
                if self._clock() > deadline:
                    raise BadInputError(f"{self._shown}: no answer in time")
        text = content.decode("utf-8-sig", errors="replace")
        if not re.match(r"\s*(#EXT|[a-z]+://|$)", text, re.IGNORECASE):
            raise _NotAListError(f"{self._shown}: not an M3U list")
        if is_hls(text):
            raise _NotAListError(f"{self._shown}: it is one HLS stream, so give it as a source")
        return text, answer.url
