"""A set of up to 4,096 rows as one value inside a kernel.

The operations are LLVM vector instructions, which become the widest that the processor has. Written as
loops over words they would each pay for a loop, and adding a number to the members would branch on every bit.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WORD = 64
WORDS = 64
TILE = WORD * WORDS

_INT = ir.IntType(WORD)
_SET = ir.VectorType(_INT, WORDS)
_FLAGS = ir.VectorType(ir.IntType(1), WORD)
_NUMBERS = ir.VectorType(ir.DoubleType(), WORD)


class _RowSet(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("effectlens.RowSet")


_ROW_SET = _RowSet()


@register_model(_RowSet)
class _RowSetModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _SET)


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: _ROW_SET if a == b == _ROW_SET else None)
    lower_builtin(symbol, _ROW_SET, _ROW_SET)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


_define_operator(operator.and_, "and_")
_define_operator(operator.xor, "xor")


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any, step: int) -> Any:
    """Of element `step` x arguments[1] of the contiguous array in arguments[0]."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [builder.mul(arguments[1], _INT(step))]), vector.as_pointer())


@intrinsic
def load(typer: Any, sets: Any, index: Any) -> Any:
    """`sets[index]`, of an array of sets x WORDS."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _SET, WORDS), align=8)

    return _ROW_SET(sets, types.int64), emit


@intrinsic
def store(typer: Any, sets: Any, index: Any, rows: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _SET, WORDS), align=8)

    return types.void(sets, types.int64, rows), emit


@intrinsic
def no_rows(typer: Any) -> Any:
    return _ROW_SET(), lambda context, builder, signature, arguments: _SET(None)


@intrinsic
def size(typer: Any, rows: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counts = _call(builder, f"llvm.ctpop.v{WORDS}i64", _SET, arguments[0])
        return _call(builder, f"llvm.vector.reduce.add.v{WORDS}i64", _INT, counts)

    return types.int64(rows), emit


@intrinsic
def occupied_words(typer: Any, rows: Any) -> Any:
    """Bit k is set when word k holds a row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("!=", arguments[0], _SET(None)), _INT)

    return types.int64(rows), emit


@intrinsic
def bit_count(typer: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@intrinsic
def lowest_bit(typer: Any, word: Any) -> Any:
    """Of a word that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def add_where(typer: Any, numbers: Any, start: Any, word: Any, value: Any) -> Any:
    """Add `value` to `numbers[start + k]` for each set bit k."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _NUMBERS, 1)
        single = builder.insert_element(_NUMBERS(None), arguments[3], _INT(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WORD)(None))
        before = builder.load(address, align=8)
        flags = builder.bitcast(arguments[2], _FLAGS)
        builder.store(builder.select(flags, builder.fadd(before, repeated), before), address, align=8)

    return types.void(numbers, types.int64, types.int64, types.float64), emit


@intrinsic
def sum_where(typer: Any, numbers: Any, start: Any, word: Any) -> Any:
    """The sum of `numbers[start + k]` over the set bits k."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = builder.load(_address(context, builder, signature, arguments, _NUMBERS, 1), align=8)
        chosen = builder.select(builder.bitcast(arguments[2], _FLAGS), terms, _NUMBERS(None))
        name, double = f"llvm.vector.reduce.fadd.v{WORD}f64", ir.DoubleType()
        return _call(builder, name, double, double(-0.0), chosen, fastmath=("reassoc",))

    return types.float64(numbers, types.int64, types.int64), emit
