"""A vector of 32 floats that compiled code keeps in registers.

numba vectorises a loop over an array, but stores the array again after every term of a sum.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LanesType = type("_LanesType", (types.Type,), {"__module__": __name__})
_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(array, types.int64), emit


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _LANES), emit


def _add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[1], ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return _LANES(_LANES, types.float64, _LANES), emit


def _larger(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), emit


def _add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return _LANES(_LANES, _LANES, _LANES), emit


def _exceeds(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))

    return types.uint32(_LANES, _LANES), emit


def _either(_: Any, mask: Any, where_set: Any, elsewhere: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(bits, *arguments[1:])

    return _LANES(types.uint32, _LANES, _LANES), emit


load: Callable[..., Any] = intrinsic(_load)  # (array, i): entries LANES·i and the next
store: Callable[..., None] = intrinsic(_store)  # (array, i, lanes)
add_scaled: Callable[..., Any] = intrinsic(_add_scaled)  # (total, factor, lanes)
larger: Callable[..., Any] = intrinsic(_larger)
add_product: Callable[..., Any] = intrinsic(_add_product)  # (total, lanes, lanes)
exceeds: Callable[..., Any] = intrinsic(_exceeds)  # (left, right): a mask, with a bit for each lane
either: Callable[..., Any] = intrinsic(_either)  # (mask, where it is set, elsewhere)
