"""The catalog in a SQLite file."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from shotsift.core.errors import DiskFullError, ShotsiftError
from shotsift.storage.catalog import Transaction, Update
from shotsift.storage.checksums import checksum
from shotsift.storage.write_lock import wait_for_lock, writing

_WAIT_SECONDS = 1
_NEARLY_FULL_BYTES = 2**20
# A reader that is further behind than so many deletions reads the whole catalog.
_DELETIONS_KEPT = 2048
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value BLOB);
CREATE INDEX IF NOT EXISTS by_revision ON entries (revision);
"""
# SQLite itself checks only the structure of its pages. The first write adds this table.
_CHECKSUMS = "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, revision, checksum)"
# Another format may have other checksums, and must be told apart from damage.
_UNCHECKED_KEY = "meta/format"
# A process's connections share one index of the log, so a read-only one must not meet a new one.
_opening = threading.Lock()


class DamagedCatalogError(ShotsiftError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged: {cause}; stop shotsift, then run shotsift verify --repair"
        )
        self.cause = str(cause)


class SqliteCatalog:
    """A Catalog in one file, which can still be read when the disk is full."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._inode = 0
        with suppress(DiskFullError):
            self._opened()

    def changes_since(self, revision: str) -> Update:
        since = int(revision) if revision.isdecimal() else 0
        rows = self._rows("revision > ?", since)
        if rows and since and since < self._forgotten():
            since, rows = 0, self._rows("revision > ?", 0)
        newest = max((row[0] for row in rows), default=since)
        changes = {key: value for _, key, value in rows if since or value is not None}
        return Update(str(newest or ""), changes, is_whole=not since)

    def get(self, key: str) -> bytes | None:
        return next((value for _, _, value in self._rows("key = ?", key)), None)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        database = self._opened()
        with writing(), self._explained(), database:
            wait_for_lock(partial(_try, database, "BEGIN IMMEDIATE"), self._path)
            if _inode_of(self._path) != self._inode:
                raise ShotsiftError(f"{self._path} was moved or replaced; start shotsift again")
            transaction = Transaction()
            yield transaction
            (newest,) = database.execute("SELECT max(revision) FROM entries").fetchone()
            revision, changes = (newest or 0) + 1, transaction.changes.items()
            if changes:
                # A deleted key keeps its row, so that readers learn of the deletion.
                database.executemany(
                    "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                    ((key, revision, value) for key, value in changes),
                )
                database.execute(_CHECKSUMS)
                database.executemany(
                    "INSERT OR REPLACE INTO checksums VALUES (?, ?, ?)",
                    ((key, revision, _checksum_of(value)) for key, value in changes),
                )
            if None in transaction.changes.values():
                _forget_deletions(database, revision)
        transaction.revision = str(revision) if changes else ""

    def check(self) -> None:
        """Reads all of the file. Raises DamagedCatalogError."""
        with self._reading() as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise DamagedCatalogError(self._path, verdict.splitlines()[-1])
        self.changes_since("")

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _forgotten(self) -> int:
        """Gives the last revision whose deleted keys have lost their rows."""
        with self._reading() as database:
            return int(database.execute("PRAGMA user_version").fetchone()[0])

    def _rows(self, condition: str, parameter: object) -> list[tuple[int, str, bytes | None]]:
        with self._reading() as database:
            source = "NULL FROM entries"
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchall():
                source = "checksum FROM entries LEFT JOIN checksums USING (key, revision)"
            query = f"SELECT revision, key, value, {source} WHERE {condition}"
            rows = database.execute(query, (parameter,)).fetchall()
        for revision, key, value, stored in rows:
            is_typed = (type(revision), type(key)) == (int, str) and type(value or b"") is bytes
            if not is_typed or (
                stored not in (None, _checksum_of(value)) and key != _UNCHECKED_KEY
            ):
                raise DamagedCatalogError(self._path, "an entry's checksum does not match")
        return [row[:3] for row in rows]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            try:
                database = self._opened()
            except DiskFullError:
                # There is no room for the log's index, which this connection keeps in memory.
                with _opening, closing(self._connect("mode=ro&readonly_shm=1")) as database:
                    yield database
            else:
                yield database

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            path = self._path
            with self._explained():
                if path.exists() and not all(os.access(p, os.W_OK) for p in (path, path.parent)):
                    # With no writer's log there, SQLite would make one, unless told not to.
                    has_log = path.with_name(f"{path.name}-wal").exists()
                    self._database = self._connect("mode=ro" if has_log else "immutable=1")
                else:
                    self._database = self._created()
            self._inode = _inode_of(path)
        return self._database

    def _created(self) -> sqlite3.Connection:
        with _opening:
            database = self._connect()
            try:
                wait_for_lock(partial(_try, database, _SCHEMA), self._path)
            except BaseException:
                database.close()
                raise
        return database

    def _connect(self, options: str = "") -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self._path.absolute().as_uri()}?{options}" if options else self._path,
            uri=bool(options),
            timeout=_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            # Python's own errors have no code. Text that it cannot decode is one of them.
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "decode" in str(error):
                raise DamagedCatalogError(self._path, str(error)[:200]) from error
            if code == sqlite3.SQLITE_FULL or (
                code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and _is_full(self._path)
            ):
                raise DiskFullError(f"cannot write to {self._path}: the disk is full") from error
            raise ShotsiftError(f"{self._path}: {error}") from error


def _forget_deletions(database: sqlite3.Connection, revision: int) -> None:
    """Drops the oldest deleted keys' rows, or the file would keep one for each settled source."""
    deleted = "FROM entries WHERE value IS NULL AND revision <= ?"
    query = f"SELECT revision {deleted} ORDER BY revision DESC LIMIT 1 OFFSET ?"
    for (last,) in database.execute(query, (revision - 1, _DELETIONS_KEPT)).fetchall():
        database.execute(f"DELETE FROM checksums WHERE key IN (SELECT key {deleted})", (last,))
        database.execute(f"DELETE {deleted}", (last,))
        database.execute(f"PRAGMA user_version = {int(last)}")


def _try(database: sqlite3.Connection, script: str) -> bool:
    """Runs a script, and returns False if another writer holds the lock."""
    try:
        database.executescript(script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _checksum_of(value: bytes | None) -> str:
    return "" if value is None else checksum(value)


def _inode_of(path: Path) -> int:
    return path.stat().st_ino if path.exists() else 0


def _is_full(path: Path) -> bool:
    return path.parent.exists() and shutil.disk_usage(path.parent).free < _NEARLY_FULL_BYTES
