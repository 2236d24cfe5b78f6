"""What the atlas's kernels need of `core.vectors` beyond sums and products.

Vectors here also divide, mix with plain numbers, and have a root, a log and an exp.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from photoz.core.compiled import inline
from photoz.core.vectors import (
    _FLAGS,
    _LAYOUT,
    _VECTOR,
    LANES,
    _instruction,
    load,
    maximum,
    repeat,
    store,
)

_WHOLE = ir.VectorType(ir.IntType(32), LANES)
# Least-squares polynomials: ln(1 + x) from -0.293 to 0.414, and 2**x from 0 to 1.
_LOG = (-0.1423203, 0.2232778, -0.2548761, 0.33224, -0.4998438, 1.0000144, 0)
_EXP = (0.0135829, 0.0519459, 0.2414497, 0.6930174, 1)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    first = context.cast(builder, value, kind, types.float32)
    vector = builder.insert_element(ir.Constant(_LAYOUT, None), first, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(_WHOLE, None))


def _define(operation: Any, name: str) -> None:
    """Let an operator take a vector and a number, in either order; division two vectors too."""
    pairs = [(_VECTOR, types.Number), (types.Number, _VECTOR)]
    pairs += [(_VECTOR, _VECTOR)] * (name == "fdiv")

    def typer(left: Any, right: Any) -> Any:
        kinds = tuple(types.Number if isinstance(k, types.Number) else k for k in (left, right))
        return _VECTOR if kinds in pairs else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        both = zip(arguments, signature.args, strict=True)
        return getattr(builder, name)(*(_spread(context, builder, *x) for x in both), flags=_FLAGS)

    type_callable(operation)(lambda context: typer)
    for pair in pairs:
        lower_builtin(operation, *pair)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **options)


def _unary(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of one vector out of one that emits its instructions."""
    return lambda emit: intrinsic(lambda typing, vector: _instruction(result(_VECTOR), emit))


def _floats(value: float) -> Any:
    return ir.Constant(_LAYOUT, [float(np.float32(value))] * LANES)


def _wholes(value: int) -> Any:
    return ir.Constant(_WHOLE, [value] * LANES)


def _series(builder: Any, x: Any, coefficients: tuple[float, ...]) -> Any:
    """A polynomial, with the highest power's coefficient first."""
    value = _floats(coefficients[0])
    for each in coefficients[1:]:
        value = builder.fadd(builder.fmul(value, x, flags=_FLAGS), _floats(each), flags=_FLAGS)
    return value


@_unary(_VECTOR)
def sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, "sqrt", _LAYOUT, x)


@_unary(types.float32)
def total(builder: Any, x: Any) -> Any:
    """The sum over the lanes, always in the same order."""
    width = LANES
    while width > 1:
        width //= 2
        halves = [list(range(start, start + width)) for start in (0, width)]
        kind = ir.VectorType(ir.IntType(32), width)
        x = builder.fadd(*(builder.shuffle_vector(x, x, ir.Constant(kind, h)) for h in halves))
    return builder.extract_element(x, ir.IntType(32)(0))


@_unary(_VECTOR)
def log(builder: Any, x: Any) -> Any:
    """ln(x) to 1e-5, for positive x: the exponent's bits, and a polynomial in the mantissa."""
    bits = builder.bitcast(x, _WHOLE)
    exponent = builder.ashr(builder.sub(bits, _wholes(0x3F3504F3)), _wholes(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _wholes(23))), _LAYOUT)
    part = _series(builder, builder.fsub(mantissa, _floats(1)), _LOG)
    whole = builder.fmul(builder.sitofp(exponent, _LAYOUT), _floats(np.log(2)), flags=_FLAGS)
    return builder.fadd(part, whole, flags=_FLAGS)


@_unary(_VECTOR)
def _power_of_two(builder: Any, x: Any) -> Any:
    whole = _call(builder, "floor", _LAYOUT, x)
    part = _series(builder, builder.fsub(x, whole), _EXP)
    shift = builder.shl(builder.fptosi(whole, _WHOLE), _wholes(23))
    return builder.bitcast(builder.add(builder.bitcast(part, _WHOLE), shift), _LAYOUT)


@inline
def exp(x: Any) -> Any:
    """e**x to 1e-5, for x up to 80. Never under 2**-80, as denormal numbers are slow."""
    return _power_of_two(maximum(x * 1.442695041, repeat(np.float32(-80))))


@inline
def add(array: np.ndarray, index: tuple[int, ...], vector: Any) -> None:
    """Add to the values from array[index] onwards."""
    store(array, index, load(array, index) + vector)


@intrinsic
def reserve(typing: Any, count: Any) -> Any:
    """A pointer to room on the stack for a constant count of vectors, for `numba.carray`.

    Unlike an array on the heap, a small one on the stack can be kept in registers.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        space = cgutils.alloca_once(builder, ir.ArrayType(_LAYOUT, count.literal_value))
        return builder.bitcast(space, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(count), generate


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros in float32 that start on a cache line, so that no load of a vector spans two."""
    size = int(np.prod(shape))
    space = np.zeros(size + 16, np.float32)
    return space[-space.ctypes.data % 64 // 4 :][:size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """An array as `aligned_zeros` would lay it out: itself if it is so already, else a copy."""
    if array.dtype == np.float32 and array.flags.carray and array.ctypes.data % 64 == 0:
        return array
    copy = aligned_zeros(array.shape)
    copy[...] = array
    return copy
