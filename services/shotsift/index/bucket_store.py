"""Files in an S3-compatible bucket, with local copies of those that have been read."""

from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store

from shotsift.core.errors import OutageError, ShotsiftError
from shotsift.core.secrets import without_secrets
from shotsift.index.file_store import SEGMENTS_FOLDER, FolderStore, MissingFileError

_REFUSALS = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, FileNotFoundError)


class BucketStore:
    """The endpoint and the keys come from the usual AWS_* variables."""

    def __init__(self, url: str, cache: Path) -> None:
        self._url = without_secrets(url)
        self._cache = FolderStore(cache)
        try:
            self._bucket = S3Store.from_url(
                url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
            )
        except (exceptions.BaseError, ValueError) as error:
            raise ShotsiftError(f"{self._url} is not an address like s3://bucket/folder") from error

    def put(self, name: str, content: bytes) -> None:
        with self._explained():
            self._bucket.put(name, content)

    def local_path(self, name: str) -> Path:
        with suppress(MissingFileError):
            return self._cache.local_path(name)
        self._cache.put(name, self.read(name))
        return self._cache.local_path(name)

    def read(self, name: str) -> bytes:
        with self._explained():
            try:
                return bytes(self._bucket.get(name).bytes())
            except FileNotFoundError:
                raise MissingFileError(f"{self._url}/{name}") from None

    def listing(self, folder: str) -> dict[str, float]:
        with self._explained():
            found = self._bucket.list(folder).collect()
        return {file["path"]: file["last_modified"].timestamp() for file in found}

    def folders(self, folder: str) -> set[str]:
        with self._explained():
            found = self._bucket.list_with_delimiter(folder)["common_prefixes"]
        return {name.rpartition("/")[2] for name in found}

    def delete(self, names: Iterable[str]) -> None:
        if doomed := list(names):
            self._cache.delete(doomed)
            with suppress(ShotsiftError), self._explained():
                self._bucket.delete(doomed)

    def prune_cache(self, in_use: Set[str]) -> None:
        copies = self._cache.listing(SEGMENTS_FOLDER).keys() - in_use
        self._cache.delete(name for name in copies if not name.endswith(".partial"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError) as error:
            cause = without_secrets(f"{self._url}: {str(error).partition('Debug source')[0]}")
            cause = " ".join(cause.split())
            if isinstance(error, _REFUSALS) or "status code: 40" in cause:
                raise ShotsiftError(cause) from None
            raise OutageError("bucket", cause) from None
