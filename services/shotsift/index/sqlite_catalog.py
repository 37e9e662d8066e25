"""The catalog in a SQLite file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shotsift.core.errors import ShotsiftError
from shotsift.index.catalog import Transaction, Update
from shotsift.index.turns import wait_for_turn

_WAIT_SECONDS = 1
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value BLOB);
CREATE INDEX IF NOT EXISTS by_revision ON entries (revision);
"""


def _read_only_address(path: Path) -> str:
    """With no writer's log there, SQLite would make one, unless told that none will come."""
    has_log = path.with_name(f"{path.name}-wal").exists()
    return f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"


class SqliteCatalog:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            is_read_only = path.exists() and not (
                os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
            )
            self._database = sqlite3.connect(
                _read_only_address(path) if is_read_only else path,
                uri=is_read_only,
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            if not is_read_only:
                self._create()

    def changes_since(self, revision: str) -> Update:
        since = int(revision) if revision.isdecimal() else 0
        with self._explained():
            rows = self._database.execute(
                "SELECT revision, key, value FROM entries WHERE revision > ?", (since,)
            ).fetchall()
        newest = max((row[0] for row in rows), default=since)
        changes = {key: value for _, key, value in rows if since or value is not None}
        return Update(str(newest or ""), changes, is_whole=not since)

    def get(self, key: str) -> bytes | None:
        with self._explained():
            rows = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,))
            return next((value for (value,) in rows.fetchall()), None)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._explained(), self._database:
            wait_for_turn(self._begin, self._path)
            transaction = Transaction()
            yield transaction
            (newest,) = self._database.execute("SELECT max(revision) FROM entries").fetchone()
            revision = (newest or 0) + 1
            # A deleted key keeps its row, so that readers learn of the deletion.
            self._database.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                ((key, revision, value) for key, value in transaction.changes.items()),
            )
        transaction.revision = str(revision) if transaction.changes else ""

    def close(self) -> None:
        self._database.close()

    def _create(self) -> None:
        wait_for_turn(lambda: self._try(_SCHEMA), self._path)

    def _begin(self) -> bool:
        return self._try("BEGIN IMMEDIATE")

    def _try(self, script: str) -> bool:
        try:
            self._database.executescript(script)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ShotsiftError(f"{self._path}: {error}") from error
