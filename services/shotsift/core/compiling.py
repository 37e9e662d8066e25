"""Compiles loops with numba. Importing this takes nearly half a second."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compiles a function to run without the interpreter's lock. It must meet no inf or NaN."""
    # numba sees a change only in the function's own file, but what that imports is compiled in
    # too. The name is the key of its cache.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    jit = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy", forceinline=True)
    try:
        # The cache lies beside this file, or else in the user's cache folder.
        return cast(Callable[P, R], jit(cache=True)(function))
    except RuntimeError:  # Neither can be written to.
        return cast(Callable[P, R], jit()(function))


@cache
def _digest(module: str) -> str:
    """Hashes a module's source, and all of its own package that it imports at its top."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    package, parts = module.partition(".")[0], [source]
    for origin, names in _IMPORT.findall(source):
        if origin.partition(".")[0] == package:
            imported = origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))
            parts += [_digest(name) for name in imported if name in sys.modules]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]
