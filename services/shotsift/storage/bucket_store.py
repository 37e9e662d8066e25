"""Files in an S3-compatible bucket, with local copies of those that have been read."""

import logging
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store

from shotsift.core.errors import OutageError, ShotsiftError
from shotsift.core.secrets import without_secrets
from shotsift.storage.cache import CacheLimit, mark_used
from shotsift.storage.checksums import Piece, RunningChecksum, arrays_name, checked, checked_pieces
from shotsift.storage.file_store import FolderStore, MissingFileError
from shotsift.storage.layout import (
    CHECKPOINTS_FOLDER,
    PARTIAL,
    SEGMENTS_FOLDER,
    SOURCE_ID,
    identity_file,
    is_ours,
)

# A request must end within 30 s, so a large file is fetched in parts.
_RANGE_BYTES = 32 * 2**20
_REFUSALS = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, FileNotFoundError)
# These have a status of 400 to 409 too, but may not happen on the next try.
_PASSING = re.compile(
    "status code: 408|RequestTimeout|OperationAborted|IncompleteBody|BadDigest|ExpiredToken"
    "|ConditionalRequestConflict|Throttl"
)


class BucketStore:
    """A FileStore in a bucket. The endpoint and the keys come from the usual AWS_* variables."""

    def __init__(self, url: str, cache: FolderStore, limit: CacheLimit | None = None) -> None:
        self._url = without_secrets(url)
        self._cache, self._limit = cache, limit
        self._is_claimed = False
        try:
            self._bucket = S3Store.from_url(
                url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
            )
        except (exceptions.BaseError, ValueError) as error:
            raise ShotsiftError(f"{self._url} is not an address like s3://bucket/folder") from error

    def put(self, name: str, content: bytes | Iterable[Piece]) -> None:
        if isinstance(content, bytes):
            self._upload(name, content)
        else:
            with self._cache.spooled(name, content) as spool:
                self._upload(name, spool)

    def add(self, pieces: Iterable[Piece]) -> str:
        running = RunningChecksum(pieces)
        with self._cache.spooled(arrays_name(running.value()), running) as spool:
            self._upload(name := arrays_name(running.value()), spool)
        return name

    def local_path(self, name: str) -> Path:
        with suppress(MissingFileError):
            mark_used(path := self._cache.local_path(name))
            return path
        size = self._size_of(name)
        if self._limit:
            self._limit.make_room(size)
        self._cache.put(name, checked_pieces(name, self._ranges(name, size)))
        return self._cache.local_path(name)

    def read(self, name: str) -> bytes:
        with self._reading(name):
            return checked(name, bytes(self._bucket.get(name).bytes()))

    def pieces(self, name: str) -> Iterator[Piece]:
        return checked_pieces(name, self._ranges(name, self._size_of(name)))

    def listing(self, folder: str) -> dict[str, float]:
        with self._explained():
            found = self._bucket.list(folder).collect()
        return {f["path"]: f["last_modified"].timestamp() for f in found if is_ours(f["path"])}

    def folders(self, folder: str) -> set[str]:
        with self._explained():
            found = self._bucket.list_with_delimiter(folder)["common_prefixes"]
        return set(filter(SOURCE_ID.fullmatch, (name.rpartition("/")[2] for name in found)))

    def delete(self, names: Iterable[str]) -> None:
        if doomed := list(filter(is_ours, names)):
            self._cache.delete(doomed)
            try:
                with self._explained():
                    self._bucket.delete(doomed)
            except ShotsiftError as error:
                logging.getLogger(__name__).warning("files cannot be deleted: %s", error)

    def prune_cache(self, in_use: Set[str]) -> None:
        copies = self._cache.names(SEGMENTS_FOLDER).difference(in_use)
        self._cache.delete(name for name in copies if not name.endswith(PARTIAL))

    def cache_turn(self) -> int:
        return self._limit.turn() if self._limit else 0

    def has_room_for(self, names: Iterable[str]) -> bool:
        return True

    def reserve(self, size_bytes: int, names: Iterable[str]) -> None:
        """A bucket does not fill up."""

    def release(self) -> None:
        """A bucket holds no room back."""

    def is_low(self) -> bool:
        return False

    def _upload(self, name: str, content: bytes | Path) -> None:
        self._claim()
        with self._explained():
            self._bucket.put(name, content)

    def _size_of(self, name: str) -> int:
        with self._reading(name):
            return self._bucket.head(name)["size"]

    def _ranges(self, name: str, size: int) -> Iterator[Piece]:
        for start in range(0, size, _RANGE_BYTES):
            with self._reading(name):
                part = self._bucket.get_range(name, start=start, end=start + _RANGE_BYTES)
            yield memoryview(part)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        with self._explained():
            try:
                yield
            except FileNotFoundError:
                raise MissingFileError(name) from None

    def _claim(self) -> None:
        """Refuses a prefix that holds other things and no index."""
        marks = () if self._is_claimed else self.listing(CHECKPOINTS_FOLDER)
        if not (self._is_claimed or any(name.startswith(identity_file("")) for name in marks)):
            with self._explained():
                # An empty object may be only a console's mark for a folder.
                names = (f["path"] for page in self._bucket.list() for f in page if f["size"])
                other = next((name for name in names if not is_ours(name)), None)
            if other:
                raise ShotsiftError(
                    f"{self._url} holds other things, such as {other}; give --bucket a folder "
                    "of its own"
                )
        self._is_claimed = True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError) as error:
            cause = without_secrets(f"{self._url}: {str(error).partition('Debug source')[0]}")
            cause = " ".join(cause.split())
            is_refused = isinstance(error, _REFUSALS) or "status code: 40" in cause
            if is_refused and not _PASSING.search(cause):
                raise ShotsiftError(cause) from None
            raise OutageError("bucket", cause) from None
