"""A Numba SIMD type that holds one double in each of eight lanes.

A kernel is written as scalar code, and each operation compiles to a vector instruction (or to
several, on a processor with narrower vectors). No operation combines lanes, so the result in one
lane is bitwise independent of the others. The type supports arithmetic, comparisons, ``abs`` and
``math.sqrt``.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.compiler import inline_kernel

LANE_COUNT = 8
VECTOR_BYTES = 8 * LANE_COUNT

type Lanes = Any
"""``LANE_COUNT`` doubles, inside a kernel."""
type Pointer = Any
"""A pointer to consecutive ``Lanes``. It supports indexing, and adding an integer offset."""


def allocate_blocks(*shape: int) -> Floats:
    """Allocate an empty (*shape, LANE_COUNT) array, aligned so that no load spans cache lines."""
    size = math.prod(shape) * LANE_COUNT
    buffer = np.empty(size + LANE_COUNT)
    offset = -buffer.ctypes.data % VECTOR_BYTES // 8
    return buffer[offset : offset + size].reshape(*shape, LANE_COUNT)


def to_lanes(array: Floats, target: Floats) -> None:
    """Copy ``array`` (n, candidates) into ``target`` (blocks, n, LANE_COUNT)."""
    _view_as_vectors(target)[..., 0] = _view_as_vectors(np.ascontiguousarray(array)).T


def from_lanes(array: Floats) -> Floats:
    """Copy ``array`` (blocks, ..., LANE_COUNT) into a new array (..., candidates)."""
    vectors = _view_as_vectors(array)[..., 0]
    return vectors.transpose(*range(1, vectors.ndim), 0).copy().view(np.float64)


def _view_as_vectors(array: Floats) -> NDArray[np.void]:
    """View each vector as one element, which NumPy copies much faster than a short row."""
    return array.view(f"V{VECTOR_BYTES}")


class _VectorType(types.Type):
    def __init__(self, name: str, llvm_type: Any) -> None:
        super().__init__(name)
        self.llvm_type = llvm_type


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


_LLVM_DOUBLES = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_LANES = _VectorType("Lanes", _LLVM_DOUBLES)
_MASK = _VectorType("LaneMask", ir.VectorType(ir.IntType(1), LANE_COUNT))
_POINTER = _VectorType("LanePointer", _LLVM_DOUBLES.as_pointer())


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    """Copy a scalar into every lane. Return a vector unchanged."""
    if isinstance(value_type, _VectorType):
        return value
    double = context.cast(builder, value, value_type, types.float64)
    vector = builder.insert_element(_LLVM_DOUBLES(None), double, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


def _make_lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a Numba lowering that broadcasts its arguments and calls ``emit(builder, *vectors)``."""

    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_emit_broadcast(context, builder, *pair) for pair in pairs))

    return lower_call


def _register_binary(function: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Overload ``function`` for two values of type ``operand``, one of which may be a scalar."""

    def infer_type(left: Any, right: Any) -> Any:
        vector_types = {side for side in (left, right) if not isinstance(side, types.Number)}
        return result if vector_types == {operand} else None

    type_callable(function)(lambda context: infer_type)
    for argument_types in (operand, operand), (operand, types.Number), (types.Number, operand):
        lower_builtin(function, *argument_types)(_make_lowering(emit))


def _register_unary(function: Any, llvm_name: str) -> None:
    """Overload ``function`` for ``Lanes`` with the LLVM intrinsic ``llvm_name``."""

    def emit_call(builder: Any, value: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_DOUBLES, [_LLVM_DOUBLES])
        symbol = f"llvm.{llvm_name}.v{LANE_COUNT}f64"
        callee = cgutils.get_or_insert_function(builder.module, function_type, symbol)
        return builder.call(callee, [value])

    type_callable(function)(lambda context: lambda value: _LANES if value == _LANES else None)
    lower_builtin(function, _LANES)(_make_lowering(emit_call))


def _make_arithmetic_emitter(opcode: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds, and none of the other fastmath transformations.
    return lambda builder, left, right: getattr(builder, opcode)(left, right, flags=("contract",))


def _make_comparison_emitter(predicate: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(predicate, left, right)


def _register_operators() -> None:
    for name, opcode in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            _register_binary(function, _LANES, _LANES, _make_arithmetic_emitter(opcode))
    for function, predicate in (operator.lt, "<"), (operator.gt, ">"), (operator.eq, "=="):
        _register_binary(function, _LANES, _MASK, _make_comparison_emitter(predicate))
    _register_binary(operator.and_, _MASK, _MASK, ir.IRBuilder.and_)
    _register_binary(operator.or_, _MASK, _MASK, ir.IRBuilder.or_)
    _register_unary(abs, "fabs")
    _register_unary(math.sqrt, "sqrt")


_register_operators()


@intrinsic
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Copy ``scalar`` into every lane."""
    return _LANES(scalar), _make_lowering(lambda builder, value: value)


@intrinsic
def select(typing_context: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select by ``mask`` in each lane, like ``np.where``."""
    return _LANES(mask, if_true, if_false), _make_lowering(ir.IRBuilder.select)


@intrinsic
def clamp_min(typing_context: Any, value: Any, minimum: Any) -> Any:
    """Return the larger argument in each lane. A NaN in ``value`` propagates."""

    def emit_clamp(builder: Any, value: Any, minimum: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", value, minimum), minimum, value)

    return _LANES(value, minimum), _make_lowering(emit_clamp)


@intrinsic
def is_any_set(typing_context: Any, mask: Any) -> Any:
    """Return whether ``mask`` is true in any lane."""

    def emit_test(builder: Any, mask: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(mask, ir.IntType(LANE_COUNT)))

    return types.boolean(mask), _make_lowering(emit_test)


@intrinsic
def get_pointer(typing_context: Any, array: Any) -> Any:
    """Return a pointer to a C-contiguous float64 ``array`` whose last axis is the lanes."""
    if array.layout != "C" or array.dtype != types.float64:
        return None

    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, *args).data
        return builder.bitcast(data, _POINTER.llvm_type)

    return _POINTER(array), lower_call


@inline_kernel
def get_item_pointer(array: Floats, index: int) -> Pointer:
    """Return a pointer to ``array[index]``."""
    return get_pointer(array) + index * (array.strides[0] // VECTOR_BYTES)


@intrinsic(prefer_literal=True)
def allocate_stack(typing_context: Any, count: Any) -> Any:
    """Allocate a constant ``count`` of vectors on the stack, which LLVM promotes to registers."""

    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer = cgutils.alloca_once(builder, ir.ArrayType(_LLVM_DOUBLES, count.literal_value))
        return builder.bitcast(buffer, _POINTER.llvm_type)

    return _POINTER(count), lower_call


@type_callable(operator.add)
def _infer_offset_type(context: Any) -> Any:
    return lambda pointer, index: _POINTER if pointer == _POINTER else None


@type_callable(operator.getitem)
def _infer_load_type(context: Any) -> Any:
    return lambda pointer, index: _LANES if pointer == _POINTER else None


@type_callable(operator.setitem)
def _infer_store_type(context: Any) -> Any:
    return lambda pointer, index, value: types.none if pointer == _POINTER else None


@lower_builtin(operator.add, _POINTER, types.Integer)
def _lower_offset(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [args[1]])


@lower_builtin(operator.getitem, _POINTER, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_lower_offset(context, builder, signature, args), align=8)


@lower_builtin(operator.setitem, _POINTER, types.Integer, types.Any)
def _lower_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = _emit_broadcast(context, builder, args[2], signature.args[2])
    builder.store(value, _lower_offset(context, builder, signature, args), align=8)
    return context.get_dummy_value()
