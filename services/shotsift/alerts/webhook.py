"""Posts each alert to the operator's address: in order, and at least once."""

import logging
import threading
import uuid
from http import HTTPStatus

import requests
import xxhash

from shotsift.alerts.log import AlertLog
from shotsift.alerts.posting import post_json
from shotsift.client.plain import to_json
from shotsift.client.results import Alert
from shotsift.core.channels import shown_address
from shotsift.core.errors import OutageError

_TIMEOUT_SECONDS = 5
# Longer than a post can take, so that no other replica sends it meanwhile.
_LEASE_SECONDS = 2 * _TIMEOUT_SECONDS + 2
_IDLE_SECONDS = 2
# It posts one, but skips any that were held back.
_ALERTS_A_STEP = 1000
# The receiver will never take this alert, and it must not hold up the others.
_REFUSALS = (HTTPStatus.BAD_REQUEST, 413, 422)


class Webhook:
    """Delivers alerts to one address. Of several replicas, one at a time holds its lease."""

    def __init__(self, url: str, log: AlertLog) -> None:
        self._url = url
        self._log = log
        self._name = xxhash.xxh3_64_hexdigest(url.encode())
        self._holder = uuid.uuid4().hex
        self._delivered = 0

    def claim(self, lease_seconds: float = _LEASE_SECONDS) -> int | None:
        """Takes the lease, or gives it up with 0 seconds. Alerts start from the first claim."""
        return self._log.claim_delivery(self._name, self._holder, lease_seconds, self._delivered)

    def step(self, stopping: threading.Event) -> None:
        """Waits briefly for the next alert and posts it. Raises OutageError if that fails."""
        if (after := self.claim()) is None:
            stopping.wait(1)
            return
        for _ in range(4 * _IDLE_SECONDS):
            if stopping.is_set():
                return
            if alerts := self._log.after(after, _ALERTS_A_STEP, 0.25)[0]:
                alert = next((alert for alert in alerts if not alert.held), alerts[-1])
                if not alert.held:
                    self._post(to_json(Alert.from_message(alert)))
                self._delivered = alert.alert_id
                return

    def _post(self, body: str) -> None:
        # The library's own messages hold the path, which is often the secret.
        place = shown_address(self._url)
        try:
            status = post_json(self._url, body.encode(), _TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise OutageError("webhook", f"{place}: {type(error).__name__}") from None
        if status in _REFUSALS:
            logging.getLogger(__name__).error("%s refused an alert with status %d", place, status)
        elif not 200 <= status < 300:
            raise OutageError("webhook", f"{place} answered with status {status}")
