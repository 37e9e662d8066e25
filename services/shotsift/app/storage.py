"""Opens the index that the settings name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shotsift.app.settings import Settings
from shotsift.core.errors import ShotsiftError
from shotsift.index.files import SegmentFolder
from shotsift.index.sqlite_catalog import SqliteCatalog
from shotsift.index.store import Index


@contextmanager
def open_index(settings: Settings, *, create: bool = False) -> Iterator[Index]:
    """Without `create`, a folder with no index reads as an empty one, and is left untouched."""
    catalog = settings.data.absolute() / "catalog.sqlite"
    try:
        if create:
            settings.data.mkdir(parents=True, exist_ok=True)
        elif not catalog.exists():
            catalog = Path(":memory:")
    except OSError as error:
        raise ShotsiftError(
            f"cannot keep the index in {settings.data}: {error.strerror}"
        ) from error
    with closing(Index(SqliteCatalog(catalog), SegmentFolder(settings.data / "segments"))) as index:
        yield index
