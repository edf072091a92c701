"""Explicit SIMD for kernels whose rows are too short for the compiler's own vectoriser.

    for j in blocks(width):
        target[i][j] = source[i][j] - factor * pivot_row[j]

`view(array)` turns an array into a bare pointer, or rows of them. Indexed by an integer it gives a
number; indexed by a block it gives `LANES` numbers, which combine like one. Nothing is checked,
so rows must be padded to a multiple of `LANES`. LLVM fits the lanes to the processor at hand.

The Python functions here give the meaning in uncompiled kernels, where NumPy checks the indices and
one block covers the whole width. So a kernel must not depend on how many lanes a value has: sums
start from `spread(0)`, and end in `total` before a loop of another width. There `+=` works in
place, so use it only on lanes that have one name.

`for i in every(n)` compiles as `range(n)` does, but uncompiled it takes all the turns at once, with
a column of numbers as `i`. So the turns must not depend on each other. They choose by `where`, and
what they add up or compare across turns goes through `summed` or `highest`.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8

_INDEX = ir.IntType(64)
_NUMBERS = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = ("reassoc", "contract", "nsz")


def padded(*shape: int) -> np.ndarray:
    """Uninitialised memory whose rows are padded and start on cache lines."""
    # An odd number of lines to a row spreads a matrix's columns over the cache's sets.
    shape = (*shape[:-1], (-(-shape[-1] // LANES) | 1) * LANES)
    size = math.prod(shape)
    memory = np.empty(size + LANES)
    skip = -memory.ctypes.data // 8 % LANES
    return memory[skip : skip + size].reshape(shape)


@dataclass(slots=True)
class Rows:
    """A matrix from its `first` row on. The rows before that have negative indices."""

    matrix: np.ndarray
    first: Any = 0

    def __getitem__(self, row: Any) -> Any:
        if type(row := self.first + row) is not np.ndarray and row >= 0:
            return self.matrix[row]
        if np.min(row) < 0:
            raise IndexError(f"row {row} is before the start of the matrix")
        return _OneRowEach(self.matrix, row)


@dataclass(slots=True)
class _OneRowEach:
    """A row of a matrix for each turn of a loop."""

    matrix: np.ndarray
    rows: np.ndarray

    def __getitem__(self, column: Any) -> np.ndarray:
        return self.matrix[self.rows, column]

    def __setitem__(self, column: Any, values: Any) -> None:
        self.matrix[self.rows, column] = values


def view(array: Any, first: Any = None) -> Any:
    """A pointer or rows of pointers to an array, or else the rows from `first` on."""
    if first is not None:
        return Rows(array.matrix, array.first + first)
    return array if array.ndim == 1 else Rows(array)


@lru_cache
def blocks(width: int) -> Any:
    """The blocks that cover columns 0 to width − 1."""
    return [np.arange(-(-width // LANES) * LANES)] if width > 0 else []


@lru_cache
def every(*limits: int) -> Any:
    """As `range`, for turns that do not depend on each other."""
    return [np.arange(*limits)[:, None]] if range(*limits) else []


def summed(values: Any) -> Any:
    """The sum of a number or of lanes over the turns of `every`."""
    return np.add.reduce(values, axis=None if values.shape[1] == 1 else 0)


def highest(values: Any) -> Any:
    """As `summed`, for the largest that is not NaN."""
    return np.fmax.reduce(values, axis=None if values.shape[1] == 1 else 0)


def columns(block: Any) -> Any:
    """The column number in each lane."""
    return block.astype(float)


def spread(number: float) -> Any:
    """That number in every lane."""
    return np.float64(number)


def where(mask: Any, then: Any, otherwise: Any) -> Any:
    return np.where(mask, then, otherwise).astype(float)[()]


def total(lanes: Any) -> float:
    return lanes.sum(axis=1, keepdims=True) if lanes.ndim == 2 else lanes.sum()


def largest(lanes: Any) -> float:
    """The largest lane that is not NaN."""
    return np.fmax.reduce(lanes, axis=None)


def anywhere(mask: Any) -> bool:
    return bool(np.any(mask))


class _Value(types.Type):
    """A Numba type that is one LLVM value."""

    def __init__(self, name: str, llvm: ir.Type) -> None:
        super().__init__(name)
        self.llvm = llvm

    def __reduce__(self) -> str:
        return self.name


class _Matrix(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"Rows({dtype})")
        self.row = types.CPointer(dtype)


class _Blocks(types.SimpleIteratorType):
    pass


_lanes = _Value("_lanes", _NUMBERS)
_mask = _Value("_mask", ir.VectorType(ir.IntType(1), LANES))
_block = _Value("_block", _INDEX)
_blocks = _Blocks("_blocks", _block)

register_model(_Value)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))
register_model(_Matrix)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("first", kind.row), ("stride", types.intp)]
    )
)
register_model(_Blocks)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("next", types.EphemeralPointer(types.intp)), ("stop", types.intp)]
    )
)


def _define(function: Any, kinds: tuple[Any, ...], result: Any) -> Callable[[Any], None]:
    """Give `function` a meaning for these kinds of argument, as code that an LLVM builder emits.

    `result` is a type, or a function of the arguments' types. A number in a `types.Number`
    place reaches the emitter spread over the lanes.
    """

    def matches(given: Any, kind: Any) -> bool:
        return isinstance(given, kind) if isinstance(kind, type) else given == kind

    def typer(*given: Any) -> Any:
        if len(given) == len(kinds) and all(map(matches, given, kinds)):
            return result if isinstance(result, types.Type) else result(*given)
        return None

    def register(emit: Any) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                _spread(builder, context.cast(builder, value, given, types.float64))
                if kind is types.Number
                else context.cast(builder, value, given, types.intp)
                if kind is types.Integer
                else value
                for value, given, kind in zip(values, signature.args, kinds, strict=True)
            ]
            return emit(context, builder, signature, *values)

        by_arity: list[Any] = [
            lambda a: typer(a),
            lambda a, b: typer(a, b),
            lambda a, b, c: typer(a, b, c),
        ]
        type_callable(function)(lambda context: by_arity[len(kinds) - 1])
        lower_builtin(function, *kinds)(lower)

    return register


def _spread(builder: Any, number: Any) -> Any:
    empty = ir.Constant(_NUMBERS, ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


# Pointers and rows


@_define(
    view, (types.Array,), lambda a: types.CPointer(a.dtype) if a.ndim == 1 else _Matrix(a.dtype)
)
def _view(context: Any, builder: Any, signature: Any, array: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, array)
    if signature.args[0].ndim == 1:
        return array.data
    stride = builder.sdiv(builder.extract_value(array.strides, 0), array.itemsize)
    return cgutils.make_anonymous_struct(builder, [array.data, stride])


@_define(operator.getitem, (_Matrix, types.Integer), lambda rows, _: rows.row)
def _row(context: Any, builder: Any, signature: Any, rows: Any, index: Any) -> Any:
    first, stride = (builder.extract_value(rows, field) for field in range(2))
    return builder.gep(first, [builder.mul(index, stride)], inbounds=True)


@_define(view, (_Matrix, types.Integer), lambda rows, _: rows)
def _rows_from(context: Any, builder: Any, signature: Any, rows: Any, index: Any) -> Any:
    first, stride = (builder.extract_value(rows, field) for field in range(2))
    return builder.insert_value(rows, builder.gep(first, [builder.mul(index, stride)]), 0)


def _address(builder: Any, row: Any, block: Any) -> Any:
    return builder.bitcast(builder.gep(row, [block], inbounds=True), _NUMBERS.as_pointer())


@_define(operator.getitem, (types.CPointer, _block), _lanes)
def _load(context: Any, builder: Any, signature: Any, row: Any, block: Any) -> Any:
    return builder.load(_address(builder, row, block), align=8)


@_define(operator.setitem, (types.CPointer, _block, _lanes), types.none)
def _store(context: Any, builder: Any, signature: Any, row: Any, block: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, row, block), align=8)
    return context.get_dummy_value()


# Blocks


@_define(blocks, (types.Integer,), _blocks)
def _start_blocks(context: Any, builder: Any, signature: Any, width: Any) -> Any:
    position = cgutils.alloca_once_value(builder, _INDEX(0))
    return cgutils.make_anonymous_struct(builder, [position, width])


@lower_builtin("iternext", _Blocks)
@iternext_impl(RefType.UNTRACKED)
def _next_block(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    position, width = (builder.extract_value(values[0], field) for field in range(2))
    block = builder.load(position)
    result.set_valid(builder.icmp_signed("<", block, width))
    result.yield_(block)
    builder.store(builder.add(block, _INDEX(LANES), flags=["nsw"]), position)


@_define(columns, (_block,), _lanes)
def _columns(context: Any, builder: Any, signature: Any, block: Any) -> Any:
    first = _spread(builder, builder.sitofp(block, ir.DoubleType()))
    return builder.fadd(first, _NUMBERS([float(lane) for lane in range(LANES)]))


# Loops whose turns are independent. In machine code each turn has plain numbers.


def _range(context: Any, builder: Any, signature: Any, *limits: Any) -> Any:
    signature = signature.return_type(*[types.intp] * len(limits))
    return context.get_function(range, signature)(builder, limits)


for _count in 1, 2, 3:
    _define(every, (types.Integer,) * _count, types.RangeType(types.intp))(_range)
for _function in summed, highest:
    for _kind in types.float64, _lanes:
        _define(_function, (_kind,), _kind)(lambda _, b, __, value: value)
_define(anywhere, (types.boolean,), types.boolean)(lambda _, b, __, truth: truth)
_define(where, (types.boolean, types.float64, types.float64), types.float64)(
    lambda _, b, __, *values: b.select(*values)
)


# Arithmetic


def _elementwise(functions: list[Any], result: types.Type, emit: Callable[..., Any]) -> None:
    for function in functions:
        for kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            _define(function, kinds, result)(lambda _, builder, __, a, b: emit(builder, a, b))


def _intrinsic(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, fastmath=_FLAGS)


_elementwise([operator.add, operator.iadd], _lanes, lambda b, x, y: b.fadd(x, y, flags=_FLAGS))
_elementwise([operator.sub, operator.isub], _lanes, lambda b, x, y: b.fsub(x, y, flags=_FLAGS))
_elementwise([operator.mul, operator.imul], _lanes, lambda b, x, y: b.fmul(x, y, flags=_FLAGS))
_elementwise([operator.truediv], _lanes, lambda b, x, y: b.fdiv(x, y, flags=_FLAGS))
_elementwise([operator.lt], _mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_elementwise([operator.gt], _mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_elementwise([operator.ge], _mask, lambda b, x, y: b.fcmp_ordered(">=", x, y))
_elementwise([min], _lanes, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_elementwise([max], _lanes, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(operator.and_, (_mask, _mask), _mask)(lambda _, b, __, x, y: b.and_(x, y))
_define(spread, (types.Number,), _lanes)(lambda _, b, __, lanes: lanes)
for _kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, types.Number):
    _define(where, (_mask, *_kinds), _lanes)(lambda _, b, __, *values: b.select(*values))


@_define(total, (_lanes,), types.float64)
def _total(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{LANES}f64"
    return _intrinsic(builder, name, ir.DoubleType(), ir.DoubleType()(0.0), lanes)


@_define(largest, (_lanes,), types.float64)
def _largest(context: Any, builder: Any, signature: Any, lanes: Any) -> Any:
    return _intrinsic(builder, f"llvm.vector.reduce.fmax.v{LANES}f64", ir.DoubleType(), lanes)


@_define(anywhere, (_mask,), types.boolean)
def _anywhere(context: Any, builder: Any, signature: Any, mask: Any) -> Any:
    bits = builder.bitcast(mask, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))
