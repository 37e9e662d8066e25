"""Structured logs: a JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from shotsift.core.secrets import without_secrets


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": without_secrets(super().format(record)),
        }
        return json.dumps(entry | getattr(record, "fields", {}))


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("shotsift").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.ERROR)
