"""Holds the work of a request to the allowed folders, at the places where files are opened.

A file can lead to others, through links, playlists and subtitles. So each reader of a path calls
`check_path` just before it looks at one. Outside `confined`, that does nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_check: ContextVar[Callable[[Path], object] | None] = ContextVar("check_path", default=None)


@contextmanager
def confined(check: Callable[[Path], object]) -> Iterator[None]:
    """Applies to this thread. A thread that carries its work on needs a copy of its context."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def is_confined() -> bool:
    return _check.get() is not None


def check_path(path: Path) -> None:
    """Raises BadInputError if the work in hand may not look at the path."""
    if check := _check.get():
        check(path)
