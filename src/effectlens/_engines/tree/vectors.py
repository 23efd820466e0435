"""A chunk of 512 bits as one value inside a kernel, and masked arithmetic on 64 numbers.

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
CHUNK_WORDS = 8
LANES = 8
STRIP = 32

_INT = ir.IntType(WORD)
_BITS = ir.VectorType(_INT, CHUNK_WORDS)
_BYTES = ir.VectorType(ir.IntType(8), 8 * CHUNK_WORDS)
_FLAGS = ir.VectorType(ir.IntType(1), WORD)
_NUMBERS = ir.VectorType(ir.DoubleType(), WORD)


class _Chunk(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("effectlens.Chunk")


_CHUNK = _Chunk()


@register_model(_Chunk)
class _ChunkModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _BITS)


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: _CHUNK if a == b == _CHUNK else None)
    lower_builtin(symbol, _CHUNK, _CHUNK)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.add, "add")


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Of the element of the contiguous array in arguments[0] that the next arguments index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = arguments[1]
    if signature.args[0].ndim == 2:
        place = builder.add(builder.mul(place, builder.extract_value(array.shape, 1)), arguments[2])
    return builder.bitcast(builder.gep(array.data, [place]), vector.as_pointer())


@intrinsic
def load(typer: Any, sets: Any, index: Any, word: Any) -> Any:
    """The chunk that starts at `sets[index, word]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _BITS), align=8)

    return _CHUNK(sets, types.int64, types.int64), emit


@intrinsic
def store(typer: Any, sets: Any, index: Any, word: Any, chunk: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments, _BITS), align=8)

    return types.void(sets, types.int64, types.int64, chunk), emit


@intrinsic
def no_bits(typer: Any) -> Any:
    return _CHUNK(), lambda context, builder, signature, arguments: _BITS(None)


@intrinsic
def byte_counts(typer: Any, chunk: Any) -> Any:
    """Each byte's number of set bits. Those of up to 31 chunks can be added with `+`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        as_bytes = builder.bitcast(arguments[0], _BYTES)
        return builder.bitcast(_call(builder, f"llvm.ctpop.v{_BYTES.count}i8", _BYTES, as_bytes), _BITS)

    return _CHUNK(chunk), emit


@intrinsic
def byte_sum(typer: Any, chunk: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(ir.IntType(32), _BYTES.count)
        terms = builder.zext(builder.bitcast(arguments[0], _BYTES), wide)
        return builder.zext(
            _call(builder, f"llvm.vector.reduce.add.v{wide.count}i32", wide.element, terms), _INT
        )

    return types.int64(chunk), emit


@intrinsic
def nonzero_words(typer: Any, chunk: Any) -> Any:
    """Bit k is set when word k is not 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.icmp_unsigned("!=", arguments[0], _BITS(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(CHUNK_WORDS)), _INT)

    return types.int64(chunk), emit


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
        vector = ir.VectorType(arguments[3].type, WORD)
        address = _address(context, builder, signature, arguments, vector)
        single = builder.insert_element(vector(None), arguments[3], _INT(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WORD)(None))
        before = builder.load(address, align=size)
        added = (builder.fadd if vector == _NUMBERS else builder.add)(before, repeated)
        builder.store(
            builder.select(builder.bitcast(arguments[2], _FLAGS), added, before), address, align=size
        )

    size = numbers.dtype.bitwidth // 8
    return types.void(numbers, types.int64, types.int64, numbers.dtype), emit


def _on_two_operands(combine: Any) -> Any:
    """An operation on 64 numbers of `targets` from `target` on, given two places in `pool` and a word.

    A place below `first_full` has only LANES numbers, which stand for all 64.
    """

    def typed(
        typer: Any, targets: Any, target: Any, pool: Any, one: Any, other: Any, first_full: Any, word: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = ir.VectorType(ir.DoubleType(), LANES)
            into = _address(context, builder, signature, arguments, vector)
            data = context.make_array(pool)(context, builder, arguments[2]).data
            starts = [builder.bitcast(builder.gep(data, [at]), vector.as_pointer()) for at in arguments[3:5]]
            is_full = [builder.icmp_signed(">=", at, arguments[5]) for at in arguments[3:5]]

            def for_parts(*steps: int) -> None:
                for part in range(WORD // LANES):
                    bits = builder.trunc(builder.lshr(arguments[6], _INT(part * LANES)), ir.IntType(LANES))
                    flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
                    operands = [
                        builder.load(builder.gep(start, [_INT(step * part)]), align=8)
                        for start, step in zip(starts, steps, strict=True)
                    ]
                    address = builder.gep(into, [_INT(part)])
                    builder.store(combine(builder, flags, address, *operands), address, align=8)

            # Four copies with fixed offsets. The steps repeat for every word, so the branches are learnt.
            with builder.if_else(is_full[0]) as first_cases:
                for first_step, first_case in zip((1, 0), first_cases, strict=True):
                    with first_case, builder.if_else(is_full[1]) as second_cases:
                        for second_step, second_case in zip((1, 0), second_cases, strict=True):
                            with second_case:
                                for_parts(first_step, second_step)

        return types.void(targets, types.int64, pool, *[types.int64] * 4), emit

    return intrinsic(typed)


def _with_difference(builder: Any, flags: Any, address: Any, one: Any, other: Any) -> Any:
    before = builder.load(address, align=8)
    return builder.select(flags, builder.fadd(before, builder.fsub(one, other)), before)


# The first operand at the word's set bits and the second elsewhere; adding their difference at those bits.
blend = _on_two_operands(lambda builder, flags, address, one, other: builder.select(flags, one, other))
add_difference = _on_two_operands(_with_difference)


@intrinsic
def add_pair(typer: Any, numbers: Any, start: Any, first: Any, second: Any) -> Any:
    """Add to `numbers[start]` and the next in one instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), 2)
        address, terms = _address(context, builder, signature, arguments, vector), vector(None)
        for place, term in enumerate(arguments[2:]):
            terms = builder.insert_element(terms, term, _INT(place))
        builder.store(builder.fadd(builder.load(address, align=8), terms), address, align=8)

    return types.void(numbers, types.int64, types.float64, types.float64), emit


def _at(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    """The address of `count` numbers. `place` is a flat array and an index."""
    array, start = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(ir.DoubleType(), count).as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _add_product(builder: Any, address: Any, one: Any, other: Any) -> None:
    builder.store(builder.fadd(builder.load(address, align=8), builder.fmul(one, other)), address, align=8)


@intrinsic
def add_times_pair(
    typer: Any, targets: Any, target: Any, fours: Any, four: Any, pairs: Any, pair: Any
) -> Any:
    """Add (a, b, c, d) from `fours` times (x, y, x, y) from `pairs` to four numbers of `targets`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into, one, other = (
            _at(context, builder, signature.args[place], arguments[place : place + 2], count)
            for place, count in ((0, 4), (2, 4), (4, 2))
        )
        twice = _shuffled(builder, builder.load(other, align=8), [0, 1, 0, 1])
        _add_product(builder, into, builder.load(one, align=8), twice)

    return types.void(targets, types.int64, fours, types.int64, pairs, types.int64), emit


@intrinsic
def add_strip(typer: Any, targets: Any, target: Any, terms: Any, start: Any, first: Any, second: Any) -> Any:
    """Add STRIP of the `terms` times `first` to as many `targets`, and times `second` to the next as many."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into = _at(context, builder, targets, arguments[:2], STRIP)
        strip = builder.load(_at(context, builder, terms, arguments[2:4], STRIP), align=8)
        for place, factor in enumerate(arguments[4:]):
            repeated = _shuffled(builder, builder.insert_element(strip, factor, _INT(0)), [0] * STRIP)
            _add_product(builder, builder.gep(into, [_INT(place)]), strip, repeated)

    return types.void(targets, types.int64, terms, types.int64, types.float64, types.float64), emit


@intrinsic
def sum_where(typer: Any, numbers: Any, start: Any, word: Any) -> Any:
    """The sum of `numbers[start + k]` over the set bits k."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = builder.load(_address(context, builder, signature, arguments, _NUMBERS), align=8)
        chosen = builder.select(builder.bitcast(arguments[2], _FLAGS), terms, _NUMBERS(None))
        name, double = f"llvm.vector.reduce.fadd.v{WORD}f64", ir.DoubleType()
        return _call(builder, name, double, double(-0.0), chosen, fastmath=("reassoc",))

    return types.float64(numbers, types.int64, types.int64), emit
