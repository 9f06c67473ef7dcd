"""Sixteen floats that a kernel holds in SIMD registers, and treats as one number.

Numba vectorises loops over memory, but it cannot keep a row of sums in registers across a sparse
row. These are LLVM's own vector types, which it splits to fit any processor. Lanes support
`+`, `-` and `*`. Comparing them with `>` or `==` gives a mask, and masks support `&`.

Numba's cache does not see edits to this file: touch the kernels that use it as well.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes = Any
"""The annotation of lanes and masks, which exist only inside kernels."""

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _Vector(types.Type):  # type: ignore[misc]
    """The Numba type of lanes and of masks."""


_LANES, _MASK = _Vector("gapweight.lanes"), _Vector("gapweight.mask")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _LANES else _BITS)


def _operation(result: Any, build: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """What an intrinsic returns: `build` takes LLVM's builder and the operands' values."""
    return result(*operands), lambda context, builder, signature, values: build(builder, *values)


def _operator(symbol: Any, operand: _Vector, result: _Vector, build: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda context: lambda a, b: result if a == b == operand else None)
    lower_builtin(symbol, operand, operand)(_operation(result, build, operand, operand)[1])


_operator(operator.add, _LANES, _LANES, ir.IRBuilder.fadd)
_operator(operator.sub, _LANES, _LANES, ir.IRBuilder.fsub)
_operator(operator.mul, _LANES, _LANES, ir.IRBuilder.fmul)
_operator(operator.gt, _LANES, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_operator(operator.eq, _LANES, _MASK, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
_operator(operator.and_, _MASK, _MASK, ir.IRBuilder.and_)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    """Where a row starts, for `values` that begin with an array of type `kind` and the row."""
    table, row = values[:2]
    data = context.make_array(kind)(context, builder, table).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


def _splat(typer: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _operation(_LANES, _repeat, types.float64)


def _select(typer: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes of `mask`, and `other` in the rest."""
    return _operation(_LANES, ir.IRBuilder.select, _MASK, _LANES, _LANES)


def _some(typer: Any, mask: Any) -> Any:
    """Whether the mask holds any lane."""

    def build(builder: Any, bits: Any) -> Any:
        word = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(bits, word), word(0))

    return _operation(types.boolean, build, _MASK)


def _add_product(typer: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor·lanes for one number `factor`, fused where the processor can."""

    def build(builder: Any, total: Any, factor: Any, lanes: Any) -> Any:
        kind, name = ir.FunctionType(_FLOATS, [_FLOATS] * 3), f"llvm.fmuladd.v{WIDTH}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [_repeat(builder, factor), lanes, total])

    return _operation(_LANES, build, _LANES, types.float64, _LANES)


def _load(typer: Any, table: Any, row: Any) -> Any:
    """A row of the C-contiguous `table` [N][WIDTH]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, table, values, _FLOATS), align=8)

    return _LANES(table, types.int64), build


def _store(typer: Any, table: Any, row: Any, lanes: Any) -> Any:
    """Set a row of the C-contiguous `table` [N][WIDTH]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, table, values, _FLOATS), align=8)

    return types.none(table, types.int64, _LANES), build


def _toggle(typer: Any, words: Any, mask: Any, code: Any) -> Any:
    """XOR `code` into the entries of `words` [WIDTH] that are in `mask`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, words, (values[0], ir.IntType(64)(0)), _WORDS)
        codes = builder.select(values[1], _repeat(builder, values[2]), _WORDS(None))
        builder.store(builder.xor(builder.load(address, align=8), codes), address, align=8)

    return types.none(words, _MASK, types.uint64), build


splat, select, some = intrinsic(_splat), intrinsic(_select), intrinsic(_some)
add_product, toggle = intrinsic(_add_product), intrinsic(_toggle)
load, store = intrinsic(_load), intrinsic(_store)
