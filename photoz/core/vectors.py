"""A numba type of 32 float32 lanes, for the short loops that numba would leave scalar.

LLVM maps the lanes onto whatever vector registers the processor has. Vectors add, subtract,
multiply and divide with each other and with plain numbers, and have a root, a log and an exp.
`load` and `store` take only float32 arrays in C order: any other operand is a typing error when
the kernel is compiled. They check bounds where numba is told to, as by NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from photoz.core.compiled import inline

LANES = 32
_LAYOUT = ir.VectorType(ir.FloatType(), LANES)
_WHOLE = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ["contract"]
# Least-squares polynomials: ln(1 + x) from -0.293 to 0.414, and 2**x from 0 to 1.
_LOG = (-0.1423203, 0.2232778, -0.2548761, 0.33224, -0.4998438, 1.0000144, 0)
_EXP = (0.0135829, 0.0519459, 0.2414497, 0.6930174, 1)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("Vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LAYOUT)


def _is_place(array: Any, index: Any) -> bool:
    """Whether these numba types are those of a float32 array in C order, and an index into it."""
    return (
        isinstance(array, types.Array)
        and (array.dtype, array.layout) == (types.float32, "C")
        and isinstance(index, types.BaseTuple)
        and len(index) == array.ndim
        and all(isinstance(each, types.Integer) for each in index)
    )


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the LANES values from array[index] onwards."""
    (kind, index_kinds), (array, index) = signature.args[:2], arguments[:2]
    fields = context.make_array(kind)(context, builder, array)
    offset = context.get_constant(types.intp, 0)
    for axis, index_kind in enumerate(index_kinds):
        place = context.cast(builder, builder.extract_value(index, axis), index_kind, types.intp)
        length = builder.extract_value(fields.shape, axis)
        if context.enable_boundscheck:
            end = builder.add(place, place.type(LANES if axis == kind.ndim - 1 else 1))
            below = builder.icmp_signed("<", place, place.type(0))
            with builder.if_then(builder.or_(below, builder.icmp_signed(">", end, length))):
                context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))
        offset = builder.add(builder.mul(offset, length), place)
    return builder.bitcast(builder.gep(fields.data, [offset]), _LAYOUT.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The values from array[index] onwards."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_VECTOR(array, index), generate) if _is_place(array, index) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector over the values from array[index] onwards."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    writable = _is_place(array, index) and array.mutable
    return (types.void(array, index, _VECTOR), generate) if writable else None


def _instruction(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _spread(builder: Any, value: Any) -> Any:
    """Emit a vector with one float32 in every lane."""
    first = builder.insert_element(ir.Constant(_LAYOUT, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_WHOLE, None))


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    """One number in every lane."""
    return _instruction(_VECTOR(types.float32), _spread)


@intrinsic
def lowest(typing: Any, vector: Any) -> Any:
    """The least of the lanes, none of which may be NaN."""

    def emit(builder: Any, value: Any) -> Any:
        name = f"llvm.vector.reduce.fmin.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), value, fastmath=["nnan"])

    return _instruction(types.float32(_VECTOR), emit)


@intrinsic
def at_most(typing: Any, left: Any, right: Any) -> Any:
    """An integer with a bit set for each lane where left <= right."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", first, second), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return _instruction(types.int64(_VECTOR, _VECTOR), emit)


@intrinsic
def first_lane(typing: Any, bits: Any) -> Any:
    """The first lane that is set in an integer from `at_most`, which must not be 0."""

    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, "llvm.cttz.i64", value.type, value, ir.IntType(1)(0))

    return _instruction(types.int64(types.int64), emit)


def _lanewise(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, left, right: _instruction(_VECTOR(_VECTOR, _VECTOR), emit))


maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def by_sign(typing: Any, sign: Any, positive: Any, otherwise: Any) -> Any:
    """The lanes of `positive` where `sign` is above 0, and elsewhere those of `otherwise`."""

    def emit(builder: Any, value: Any, first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", value, _floats(0)), first, second)

    return _instruction(_VECTOR(_VECTOR, _VECTOR, _VECTOR), emit)


def _woven(first: int) -> Any:
    """A function that takes lanes from two vectors by turns, from the lane `first` of each."""
    order = [first + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]
    return _lanewise(lambda builder, a, b: builder.shuffle_vector(a, b, ir.Constant(_WHOLE, order)))


woven_low, woven_high = _woven(0), _woven(LANES // 2)


def _define(operation: Any, name: str) -> None:
    """Let an operator take two vectors, or a vector and a number in either order."""
    pairs = (_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)

    def typer(left: Any, right: Any) -> Any:
        kinds = tuple(types.Number if isinstance(k, types.Number) else k for k in (left, right))
        return _VECTOR if kinds in pairs else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            x
            if kind == _VECTOR
            else _spread(builder, context.cast(builder, x, kind, types.float32))
            for x, kind in zip(arguments, signature.args, strict=True)
        ]
        return getattr(builder, name)(*vectors, flags=_FLAGS)

    type_callable(operation)(lambda context: typer)
    for pair in pairs:
        lower_builtin(operation, *pair)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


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
    """The square root of each lane."""
    return _call(builder, f"llvm.sqrt.v{LANES}f32", _LAYOUT, x)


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
    whole = _call(builder, f"llvm.floor.v{LANES}f32", _LAYOUT, x)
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

    Unlike an array on the heap, a small one on the stack can be kept in registers. It
    holds no particular values until it is written to.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():  # so that a loop does not reserve it again
            space = builder.alloca(ir.ArrayType(_LAYOUT, count.literal_value))
        return builder.bitcast(space, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(count), generate


@register_jitable
def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no load of a vector straddles two.

    Both kernels and plain Python may call it.
    """
    size = 1
    for length in shape:
        size *= length
    spare = np.zeros(size + 16, np.float32)
    start = (16 - np.int64(spare.ctypes.data) % 64 // 4) % 16
    return spare[start : start + size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """An array as `aligned_zeros` would lay it out: itself if it is so already, else a copy."""
    if array.dtype == np.float32 and array.flags.carray and array.ctypes.data % 64 == 0:
        return array
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy
