"""The catalog in a SQLite file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shotsift.core.errors import ShotsiftError
from shotsift.index.catalog import Changes

_WAIT_SECONDS = 600
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value BLOB);
CREATE INDEX IF NOT EXISTS by_revision ON entries (revision);
"""


class SqliteCatalog:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._database = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._create()

    def changes_since(self, revision: int) -> tuple[int, Changes]:
        with self._explained():
            rows = self._database.execute(
                "SELECT revision, key, value FROM entries WHERE revision > ?", (revision,)
            ).fetchall()
        return max((row[0] for row in rows), default=revision), {row[1]: row[2] for row in rows}

    @contextmanager
    def transaction(self) -> Iterator[Changes]:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            changes: Changes = {}
            yield changes
            (newest,) = self._database.execute("SELECT max(revision) FROM entries").fetchone()
            # A deleted key keeps its row, so that readers learn of the deletion.
            self._database.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                ((key, (newest or 0) + 1, value) for key, value in changes.items()),
            )

    def close(self) -> None:
        self._database.close()

    def _create(self) -> None:
        while True:
            try:
                self._database.executescript(_SCHEMA)
                return
            except sqlite3.OperationalError as error:
                # Switching to WAL ignores the timeout when two processes create the file at once.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ShotsiftError(f"{self._path}: {error}") from error
