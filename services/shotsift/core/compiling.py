"""Compiles loops with numba. Importing this takes nearly half a second."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compiles a function to run without the interpreter's lock. It must meet no inf or NaN."""
    jit = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy", forceinline=True)
    try:
        # The cache lies beside this file, or else in the user's cache folder.
        return cast(Callable[P, R], jit(cache=True)(function))
    except RuntimeError:  # Neither can be written to.
        return cast(Callable[P, R], jit()(function))
