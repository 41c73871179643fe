"""Sixteen floats as one Numba value, which LLVM maps to the processor's vector registers.

A cell has 16 neighbours, so one `Lanes` holds a quantity for all of its edges. The functions with a Python body do
the same to an (n, 16) tensor, which lets one formula serve the CPU kernels, the GPU and training.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

WIDTH = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic  # callers leave out the first argument

Lanes = Any  # in a kernel, 16 floats or one; elsewhere, a tensor of shape (n, 16) or (n, 1)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [v.type for v in values]), name)
    return builder.call(function, values, fastmath=flags)


def _define(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba a function of lanes. Plain numbers among its arguments are repeated in every lane."""

    def typer(*kinds: Any) -> Any:
        return result if _LANES in kinds else None

    type_callable(function)(lambda _: (lambda a: typer(a)) if arity == 1 else (lambda a, b: typer(a, b)))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    binary = [(_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)]
    for kinds in [(_LANES,)] if arity == 1 else binary:
        lower_builtin(function, *kinds)(lower)


def total(a: Lanes) -> Lanes:
    return a.sum(-1, keepdim=True)


def lowest(a: Lanes) -> Lanes:
    return a.amin(-1, keepdim=True)


def root(a: Lanes) -> Lanes:
    return a.sqrt()


def at_most(a: Lanes, b: Lanes) -> Lanes:
    """1 where a <= b, else 0."""
    return (a <= b).to(a.dtype)


def lane(a: Lanes, index: int) -> Lanes:
    return a[:, index : index + 1]


def larger(a: Lanes, b: Lanes) -> Lanes:
    return a.clamp(min=b)


def bits_at_most(a: Lanes, b: Lanes) -> int:
    """An integer whose bit i says that a <= b in lane i. Kernels only."""
    raise TypeError("bits_at_most works only inside a kernel")


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _LANES, _arithmetic(_instruction))
_define(abs, 1, _LANES, lambda b, x: _call(b, "llvm.fabs.v16f32", _VECTOR, x))
_define(root, 1, _LANES, lambda b, x: _call(b, "llvm.sqrt.v16f32", _VECTOR, x))
_define(larger, 2, _LANES, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(at_most, 2, _LANES, lambda b, x, y: b.uitofp(b.fcmp_ordered("<=", x, y), _VECTOR))
_define(
    bits_at_most,
    2,
    types.int64,
    lambda b, x, y: b.zext(b.bitcast(b.fcmp_ordered("<=", x, y), ir.IntType(WIDTH)), ir.IntType(64)),
)
_define(
    total,
    1,
    types.float32,
    lambda b, x: _call(b, "llvm.vector.reduce.fadd.v16f32", _FLOAT, _FLOAT(0), x, flags=("reassoc",)),
)
_define(lowest, 1, types.float32, lambda b, x: _call(b, "llvm.vector.reduce.fmin.v16f32", _FLOAT, x, flags=("nnan",)))


@overload(root)
def _root_of_number(a):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
    return (lambda a: a**0.5) if isinstance(a, types.Number) else None


@overload(at_most)
def _number_at_most(a, b):  # type: ignore[no-untyped-def]
    return (lambda a, b: 1.0 * (a <= b)) if _LANES not in (a, b) else None


@_intrinsic
def _extract(_: Any, a: Any, index: Any) -> Any:
    return types.float32(a, index), lambda context, builder, signature, values: builder.extract_element(*values)


@overload(lane)
def _lane(a, index):  # type: ignore[no-untyped-def]
    return lambda a, index: _extract(a, index)


def _address(context: Any, builder: Any, signature: Any, values: Any, which: int, index: Any) -> Any:
    return builder.gep(context.make_array(signature.args[which])(context, builder, values[which]).data, [index])


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, signature, values: _widen(context, builder, values[0], number)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Sixteen floats from a flat position in a contiguous float32 array. Nothing checks the bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 0, values[1])
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _LANES(array, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, 0, values[1])
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.int64, value), emit


@_intrinsic
def gather(_: Any, array: Any, column: Any, rows: Any, start: Any) -> Any:
    """`array[rows.flat[start : start + 16], column]` of a contiguous float32 matrix."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        long = ir.IntType(64)
        width = builder.extract_value(context.make_array(array)(context, builder, values[0]).shape, 1)
        result = _VECTOR(ir.Undefined)
        for i in range(WIDTH):
            row = builder.load(_address(context, builder, signature, values, 2, builder.add(values[3], long(i))))
            flat = builder.add(builder.mul(builder.sext(row, long), width), values[1])
            value = builder.load(_address(context, builder, signature, values, 0, flat))
            result = builder.insert_element(result, value, _INT(i))
        return result

    return _LANES(array, types.int64, rows, types.int64), emit


@_intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])


@_intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda c, builder, s, values: builder.cttz(values[0], cgutils.false_bit)
