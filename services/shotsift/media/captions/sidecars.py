"""Finds the subtitle files that belong to a video."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from shotsift.core.confinement import check_path
from shotsift.media.captions.languages import CODE_PAGES
from shotsift.media.discovery import VIDEO_SUFFIXES

_READ = {f".{s}" for s in "srt vtt ass ssa ttml dfxp itt scc mcc smi sami sub".split()}
_NOT_READ = {f".{s}" for s in "idx sup stl cap pac sbv".split()}
_FOLDERS = {"sub", "subs", "subtitle", "subtitles", "captions"}
_MARKS = set(
    "forced foreign default full sdh captions subs subtitles auto orig hans hant "
    "simplified traditional latin american european canadian".split()
)
_TAG_SEPARATORS = re.compile(r"[\s._()\[\],-]+")


@dataclass(frozen=True)
class Sidecar:
    path: Path
    # What follows the video's name in its own, such as "en.forced.srt".
    ending: str
    # Why it is not read, if that is plain from its name.
    problem: str = ""

    @property
    def tags(self) -> list[str]:
        return _TAG_SEPARATORS.split(self.ending.casefold())[:-1]


@dataclass
class _Listing:
    subtitles: list[str] = field(default_factory=list)
    # The subtitle files by each start of their names that ends at a dot, in lower case.
    by_start: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The names of the videos without their suffixes, and of the folders, by their lower case.
    videos: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    folders: dict[str, str] = field(default_factory=dict)


def sidecars(video: Path) -> list[Path]:
    """Returns the files that are read. Their order is part of the video's identity."""
    return [sidecar.path for sidecar in find_sidecars(video) if not sidecar.problem]


def find_sidecars(video: Path) -> list[Sidecar]:
    """Looks beside the video, and in a folder such as Subs or Subs/NAME."""
    here = _listing(video.parent)
    found = list(_named_after(video, video.parent, here))
    for name in sorted(_FOLDERS & here.folders.keys()):
        folder = video.parent / here.folders[name]
        listing = _listing(folder)
        found += _named_after(video, folder, here)
        if own := listing.folders.get(video.stem.casefold()):
            found += (_sidecar(folder / own / n, n) for n in _listing(folder / own).subtitles)
        if here.videos.keys() == {video.stem.casefold()}:
            # With no other video about, a name such as 2_English.srt is enough.
            names = (n for n in listing.subtitles if _is_language(n.lstrip("0123456789_ ")))
            taken = {sidecar.path for sidecar in found}
            found += (_sidecar(folder / n, n) for n in names if folder / n not in taken)
    for sidecar in found:
        check_path(sidecar.path)
    # The pictures of a VobSub pair are not MicroDVD text.
    pictures = {s.path.with_suffix("") for s in found if s.path.suffix.lower() == ".idx"}
    return [
        s
        for s in found
        if s.path.suffix.lower() != ".sub" or s.path.with_suffix("") not in pictures
    ]


def _named_after(video: Path, folder: Path, beside: _Listing) -> Iterator[Sidecar]:
    stem = video.stem
    for name in _listing(folder).by_start.get(stem.casefold(), ()):
        parts, count = name.split("."), stem.count(".") + 1
        start, ending = ".".join(parts[:count]), ".".join(parts[count:])
        longer = (".".join(parts[:n]).casefold() for n in range(count + 1, len(parts)))
        is_anothers = start != stem and start in beside.videos.get(stem.casefold(), ())
        if not (is_anothers or any(other in beside.videos for other in longer)):
            tags = parts[count:-1]
            if all(_is_tag(tag) for tag in tags):
                yield _sidecar(folder / name, ending)
            else:
                problem = f"if it is this video's, name it like {stem}.en.{parts[-1]}"
                yield Sidecar(folder / name, ending, problem)


def _sidecar(path: Path, ending: str) -> Sidecar:
    is_read = path.suffix.lower() in _READ
    return Sidecar(path, ending, "" if is_read else "convert it to SubRip or WebVTT")


def _is_tag(tag: str) -> bool:
    """Returns whether a part of a name is like en, pt_BR, es-419, English or forced."""
    first = _TAG_SEPARATORS.split(tag.casefold().lstrip("(["))[0]
    return (first[:2].isalpha() and len(first) <= 3) or first in CODE_PAGES or first in _MARKS


def _is_language(name: str) -> bool:
    first = _TAG_SEPARATORS.split(name.casefold())[0]
    return first in CODE_PAGES or first in _MARKS


def _listing(folder: Path) -> _Listing:
    check_path(folder)
    try:
        return _list(folder.absolute(), folder.stat().st_mtime_ns)
    except OSError:
        return _Listing()


@lru_cache(maxsize=64)
def _list(folder: Path, changed_at: int) -> _Listing:
    """Is cached, so that a folder of many files is listed once."""
    listing = _Listing()
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            # macOS puts one of these beside each file on a foreign disk.
            if entry.name.startswith("._"):
                continue
            stem, dot, suffix = entry.name.rpartition(".")
            if (suffix := dot + suffix.lower()) in _READ or suffix in _NOT_READ:
                listing.subtitles.append(entry.name)
                for match in re.finditer(r"\.", entry.name):
                    listing.by_start[entry.name[: match.start()].casefold()].append(entry.name)
            elif suffix in VIDEO_SUFFIXES:
                listing.videos[stem.casefold()].add(stem)
            # A link counts wherever it leads, so that a refusal tells nothing of its target.
            elif entry.is_symlink() or entry.is_dir():
                listing.folders[entry.name.casefold()] = entry.name
    return listing
