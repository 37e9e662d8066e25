"""Compiles loops with numba. Importing this takes nearly half a second."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """It runs without the interpreter's lock, and must meet no infinity and no NaN."""
    jit = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy", forceinline=True)
    try:
        # Beside this file, or else in the user's cache folder.
        return cast(Callable[P, R], jit(cache=True)(function))
    except RuntimeError:  # Neither can be written to.
        return cast(Callable[P, R], jit()(function))
