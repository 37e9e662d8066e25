"""Turns the files, folders and playlists that a user names into video files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shotsift.core.channels import is_hls, scheme_of
from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text
from shotsift.media.fetching import local_path
from shotsift.media.hls_files import all_files, video_files
from shotsift.media.names import is_passed_over

_PLAYLIST_SUFFIXES = {".m3u", ".m3u8"}
VIDEO_SUFFIXES = {
    f".{suffix}"
    for suffix in "264 265 3g2 3gp asf avi divx dv f4v flv gxf h264 h265 hevc ivf lxf m1v m2p m2t "
    "m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf nut ogv qt rm rmvb tod trp ts vob webm wmv wtv "
    "mjpeg y4m".split()
}


@dataclass
class Discovery:
    videos: list[Path] = field(default_factory=list)
    errors: list[BadInputError] = field(default_factory=list)
    # Files in folders that were passed over for their names.
    skipped: list[Path] = field(default_factory=list)
    # Playlists that name live feeds.
    channel_lists: list[Path] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.videos) + len(self.errors) + len(self.channel_lists)


def discover(names: Iterable[str]) -> Discovery:
    """Finds the videos behind the names. A file that is named is taken whatever its suffix."""
    found = Discovery()
    for name in names:
        before = len(found)
        _add(name, Path(), found, set())
        if len(found) == before and Path(name) not in found.channel_lists:
            found.errors.append(BadInputError(f"{name}: its playlists name only one another"))
    found.videos = list({absolute(path): path for path in found.videos}.values())
    return found


def absolute(path: Path) -> Path:
    """Resolves the links in a path's folders. A link to a file keeps its own name."""
    return Path(os.path.realpath(path.parent), path.name)


def member_files(path: Path) -> list[Path]:
    """Returns the file itself and, for an HLS playlist, the files of its video."""
    check_path(path)
    parts = video_files(path) if path.suffix.lower() in _PLAYLIST_SUFFIXES else []
    return list(dict.fromkeys(map(absolute, [path, *parts])))


def _add(name: str, base: Path, found: Discovery, open_lists: set[Path]) -> None:
    try:
        if not name:
            raise BadInputError("an empty name is not a file")
        check_path(path := base / name)
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            _add_folder(path, found)
        elif path.suffix.lower() in _PLAYLIST_SUFFIXES and not is_hls(text := read_text(path)):
            if not _entries(text):
                raise BadInputError(f"{path}: the playlist names no files")
            if absolute(path) not in open_lists:
                open_lists.add(absolute(path))
                for entry in _entries(text):
                    if not scheme_of(entry):
                        _add(entry, path.parent, found, open_lists)
                    elif path not in found.channel_lists:
                        found.channel_lists.append(path)
        else:
            found.videos.append(path)
    except BadInputError as error:
        found.errors.append(error)


def _add_folder(folder: Path, found: Discovery) -> None:
    videos, skipped, parts = [], [], set()
    errors: dict[Path, BadInputError] = {}
    for path in _walk(folder, found):
        try:
            if path.suffix.lower() in VIDEO_SUFFIXES:
                videos.append(path)
            elif path.suffix.lower() in _PLAYLIST_SUFFIXES and is_hls(read_text(path)):
                parts.update({*map(absolute, all_files(path))} - {absolute(path)})
                videos.append(path)
            else:
                skipped.append(path)
        except BadInputError as error:
            errors[path] = error
    # A part need not make sense on its own.
    found.errors += [error for path, error in errors.items() if absolute(path) not in parts]
    found.skipped += [path for path in skipped if not parts or absolute(path) not in parts]
    if not videos:
        raise BadInputError(f"{folder}: the folder holds no video files")
    found.videos += [path for path in videos if absolute(path) not in parts]


def _walk(folder: Path, found: Discovery) -> Iterator[Path]:
    def report(error: OSError) -> None:
        found.errors.append(BadInputError(f"{error.filename}: {error.strerror}"))

    def is_wanted(path: Path) -> bool:
        if is_passed_over(path.name):
            return False
        try:
            check_path(path)
        except BadInputError as error:
            found.errors.append(error)
            return False
        return True

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=report, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = [name for name in sorted(folders) if is_wanted(Path(parent, name))]
        yield from filter(is_wanted, (Path(parent, name) for name in sorted(files)))


def _entries(playlist: str) -> list[str]:
    return [
        _local(line) for raw in playlist.splitlines() if (line := raw.strip()) and line[0] != "#"
    ]


def _local(entry: str) -> str:
    """Turns a playlist's file: address into a path, and leaves any other entry as it is."""
    if scheme_of(entry) == "file":
        return str(local_path(entry))
    return entry
