"""Writes straight-line code on vectors of 16 floats, for loops that LLVM vectorizes badly.

LLVM maps the vectors to the processor's own: one register of AVX-512, two of AVX2 or four of NEON.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled

LANES, _CACHE_LINE = 16, 64
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
# Adding this to a small float rounds it, and leaves the integer in the sum's low bits.
ROUNDER = 1.5 * 2**23
# Lets a product and a sum become one instruction.
_FUSED = ("contract",)


@dataclass(frozen=True)
class Vector:
    """Its operators emit code. The other operand may be a number, or one for each lane."""

    builder: Any
    value: Any

    def __add__(self, other: "Operand") -> "Vector":
        return self._with(self.builder.fadd(self.value, self._of(other), flags=_FUSED))

    def __sub__(self, other: "Operand") -> "Vector":
        return self._with(self.builder.fsub(self.value, self._of(other), flags=_FUSED))

    def __mul__(self, other: "Operand") -> "Vector":
        return self._with(self.builder.fmul(self.value, self._of(other), flags=_FUSED))

    def __truediv__(self, other: "Operand") -> "Vector":
        return self._with(self.builder.fdiv(self.value, self._of(other)))

    def __abs__(self) -> "Vector":
        bits = self.builder.and_(self._bits(), _INTEGERS([0x7FFFFFFF] * LANES))
        return self._with(self.builder.bitcast(bits, _FLOATS))

    def maximum(self, other: "Operand") -> "Vector":
        is_larger = self.builder.fcmp_ordered(">", self.value, self._of(other))
        return self._with(self.builder.select(is_larger, self.value, self._of(other)))

    def minimum(self, other: "Operand") -> "Vector":
        is_smaller = self.builder.fcmp_ordered("<", self.value, self._of(other))
        return self._with(self.builder.select(is_smaller, self.value, self._of(other)))

    def sqrt(self) -> "Vector":
        kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{LANES}f32"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self._with(self.builder.call(function, [self.value]))

    def exp2(self) -> "Vector":
        """Gives 2 to these powers, which lie within ±120, to one part in 10,000."""
        rounded = self + ROUNDER
        rest = self - (rounded - ROUNDER)
        near = ((rest * 0.05517167 + 0.24261113) * rest + 0.69326099) * rest + 0.99992807
        exponents = self.builder.shl(rounded._bits(), _INTEGERS([23] * LANES))
        return self._with(self.builder.bitcast(self.builder.add(near._bits(), exponents), _FLOATS))

    def permuted(self, lanes: Iterable[int]) -> "Vector":
        return self._with(self.builder.shuffle_vector(self.value, self.value, _INTEGERS([*lanes])))

    def _bits(self) -> Any:
        return self.builder.bitcast(self.value, _INTEGERS)

    def _with(self, value: Any) -> "Vector":
        return Vector(self.builder, value)

    def _of(self, other: "Operand") -> Any:
        if isinstance(other, Vector):
            return other.value
        return _FLOATS(other if isinstance(other, list) else [float(other)] * LANES)


Operand = Vector | float | list[float]


@dataclass(frozen=True)
class Vectors:
    """A contiguous array, seen as vectors that are numbered from 0. No bound is checked."""

    builder: Any
    pointer: Any

    def after(self, elements: Any) -> "Vectors":
        return Vectors(self.builder, self.builder.gep(self.pointer, [elements]))

    def constant(self, number: float) -> Vector:
        return Vector(self.builder, _FLOATS([float(number)] * LANES))

    def __getitem__(self, number: int) -> Vector:
        """Gives floats, also from an array of integers."""
        kind = ir.VectorType(self.pointer.type.pointee, LANES)
        value = self.builder.load(self._place(number, kind), align=1)
        value = value if kind == _FLOATS else self.builder.sitofp(value, _FLOATS)
        return Vector(self.builder, value)

    def __setitem__(self, number: int, vector: Vector) -> None:
        """An array of integers gets each float's low bits: see ROUNDER."""
        value, kind = vector.value, ir.VectorType(self.pointer.type.pointee, LANES)
        if kind != _FLOATS:
            value = self.builder.trunc(vector._bits(), kind)
        self.builder.store(value, self._place(number, kind), align=1)

    def _place(self, number: int, kind: Any) -> Any:
        first = self.after(ir.IntType(64)(number * LANES)).pointer
        return self.builder.bitcast(first, kind.as_pointer())


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Gives an empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE)


def vectorized(write: Callable[..., None]) -> Callable[..., None]:
    """Makes `write` callable from compiled code, which then holds the operations that it did.

    An array reaches it as `Vectors`, a float32 as a `Vector`, and an integer as LLVM's value.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def wrapped(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return Vectors(builder, context.make_array(kind)(context, builder, value).data)
            if isinstance(kind, types.Integer):
                return value
            first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
            return Vector(builder, first).permuted([0] * LANES)

        write(*map(wrapped, signature.args[0], cgutils.unpack_tuple(builder, arguments[0])))

    def typed(typing: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), generate

    return cast(Callable[..., None], intrinsic(typed))


@vectorized
def raise_to(lanes: Vectors, source: Vectors, at: Any) -> None:
    lanes[0] = lanes[0].maximum(source.after(at)[0])


@compiled
def largest(lanes: Floats) -> np.float32:
    """Gives the largest lane of one vector, which it overwrites."""
    _spread_largest(lanes)
    return np.float32(lanes[0])


@vectorized
def _spread_largest(lanes: Vectors) -> None:
    peak = lanes[0]
    for bit in (8, 4, 2, 1):
        peak = peak.maximum(peak.permuted(lane ^ bit for lane in range(LANES)))
    lanes[0] = peak
