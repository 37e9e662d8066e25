"""Asks before a removal that is large, or larger than the user may think."""

import sys

from shotsift.core.errors import BadInputError, ShotsiftError

# A removal of more sources than this needs a yes.
_FEW = 10


def is_surprising(sources: int, of: int, named: int) -> bool:
    """Many sources would go, or the index would be emptied of more than the user `named`."""
    is_all = sources == of or not named
    return sources > _FEW or (is_all and sources > named)


def ask(sources: int, of: int, shots: int) -> None:
    """Raises unless the user says yes."""
    what = f"{sources:,} of the index's {of:,} sources"
    what += f", with {shots:,} shot{'' if shots == 1 else 's'}"
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInputError(f"this would remove {what}; add --yes if that is meant")
    print(f"Remove {what}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ShotsiftError("nothing was removed")
