"""Files that are written twice. They hold what the catalog and its checkpoint would both have."""

from collections.abc import Callable, Container, Sequence

from shotsift.index.files import ArrayDict

# Writes a new file, and gives its name.
Write = Callable[[ArrayDict], str]


def write_twice(arrays: ArrayDict, write: Write) -> list[str]:
    return [write(arrays), write(arrays)]


def sound_copy(copies: Sequence[str], damaged: Container[str]) -> str:
    """Gives the first that is not known to be damaged, or else the last."""
    return next((name for name in copies if name not in damaged), copies[-1])


def is_lost(copies: Sequence[str], damaged: Container[str]) -> bool:
    return bool(copies) and sound_copy(copies, damaged) in damaged
