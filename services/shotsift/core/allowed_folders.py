"""The folders that a request may name."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from shotsift.core.errors import BadInputError

# As in Linux.
_MAX_LINKS = 40


class AllowedFolders:
    def __init__(self, folders: Iterable[Path]) -> None:
        given = [folder.absolute() for folder in folders]
        real = [Path(os.path.realpath(folder)) for folder in given]
        self.names = [*dict.fromkeys(map(str, real))]
        self.shown = [shown_path(Path(name)) for name in self.names]
        self._prefixes = tuple(name.rstrip("/") + "/" for name in self.names)
        # Where each step on the way to an allowed folder leads. These links are the operator's.
        steps = {step for folder in (*given, *real) for step in (folder, *folder.parents)}
        self._approaches = {str(step): os.path.realpath(step) for step in steps}

    def holds(self, real_path: str) -> bool:
        """Goes by the name alone, which must have no links or `..` in it."""
        return f"{real_path}/".startswith(self._prefixes)

    def is_mounted(self, real_path: Path) -> bool:
        """Says whether this machine has the allowed folder that holds the path."""
        return any(real_path.is_relative_to(name) and os.path.isdir(name) for name in self.names)  # noqa: PTH112

    def check(self, path: Path) -> Path:
        """Returns where the path leads, or raises BadInputError if that is not allowed.

        It follows the path step by step, and stops before a step that would leave the folders. So
        it never looks outside them, and its answer cannot tell what exists there.
        """
        if "\0" in str(path):
            raise BadInputError("a path may not have a null character")
        at, links, ahead = "/", 0, str(path.absolute()).split("/")[::-1]
        while ahead:
            if (name := ahead.pop()) in ("", "."):
                continue
            step = at.rpartition("/")[0] or "/" if name == ".." else f"{at.rstrip('/')}/{name}"
            if step in self._approaches:
                at = self._approaches[step]
            elif not self.holds(step):
                raise self._refusal(path)
            elif (target := _link_target(step, path)) is None:
                at = step
            elif (links := links + 1) > _MAX_LINKS:
                raise BadInputError(f"{shown_path(path)}: its links lead in a circle")
            else:
                at = "/" if target.startswith("/") else at
                ahead += target.split("/")[::-1]
        if not self.holds(at):
            raise self._refusal(path)
        return Path(at)

    def _refusal(self, path: Path) -> BadInputError:
        if not self.names:
            return BadInputError("no folder is allowed; the operator can set --allow-folders")
        return BadInputError(f"{shown_path(path)}: it leads outside the allowed folders")


def shown_path(path: Path) -> str:
    """Spells out the bytes that are not UTF-8, which no message can carry."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _link_target(step: str, path: Path) -> str | None:
    try:
        return os.readlink(step)  # noqa: PTH115 (text is several times as quick as Path)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOENT, errno.ENOTDIR):
            return None
        # It may be a link, such as one whose whole path is too long to look at.
        raise BadInputError(f"{shown_path(path)}: {error.strerror}") from error
