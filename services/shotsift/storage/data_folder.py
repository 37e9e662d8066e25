"""Makes the data folder, and refuses to move into one that holds other things."""

import os
import re
from pathlib import Path

from shotsift.core.errors import ShotsiftError
from shotsift.storage.file_store import write_error
from shotsift.storage.layout import FOLDERS, RESERVE_FILE, identity_file, is_ours

CLUSTER_FOLDER, CACHE_FOLDER, DEMO_FOLDER = "cluster", "cache", "demo"
# Any of these shows that shotsift already uses the folder.
_MARKS = (
    "catalog.sqlite",
    identity_file("*"),
    f"{CLUSTER_FOLDER}/*/{identity_file('*')}",
    f"{CACHE_FOLDER}/{'[0-9a-f]' * 8}/segments",
)
# Hidden names and lost+found come with a new volume. On a Mac, the settings share the folder.
_HARMLESS = re.compile(
    rf"\..*|lost\+found|shotsift\.toml|{RESERVE_FILE}|(catalog|roster|alerts)\.sqlite.*"
    f"|{CLUSTER_FOLDER}|{CACHE_FOLDER}|{DEMO_FOLDER}"
)


def claim_data_folder(folder: Path) -> None:
    """Makes the folder, private to this user. Raises if it exists and holds unrelated files."""
    try:
        make_private_folder(folder)
        if any(any(folder.glob(mark)) for mark in _MARKS):
            return
        other = next(filter(None, map(_other_thing, sorted(folder.iterdir()))), None)
    except OSError as error:
        raise write_error(folder, error) from error
    if other:
        raise ShotsiftError(
            f"{folder} holds other things, such as {other.relative_to(folder)}; give --data a "
            f"folder of its own, such as {folder / 'shotsift'}"
        )


def make_private_folder(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)


def _other_thing(entry: Path) -> Path | None:
    if entry.name not in FOLDERS or not entry.is_dir():
        return None if _HARMLESS.fullmatch(entry.name) else entry
    files = (Path(parent, name) for parent, _, names in os.walk(entry) for name in names)
    return next((f for f in files if not is_ours(f.relative_to(entry.parent).as_posix())), None)
