"""Vectors that compiled code keeps in registers: 32 floats or singles, or a tile of 8 floats.

numba vectorises a loop over an array, but stores the array again after every term of a sum.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from phistar.solvers.numerics.arrays import CACHE_LINE

LANES, TILE = 32, 8
_VECTORS = {
    "float64 lanes": ir.VectorType(ir.DoubleType(), LANES),
    "float32 lanes": ir.VectorType(ir.FloatType(), LANES),
    "float64 tile": ir.VectorType(ir.DoubleType(), TILE),
}
_LanesType = type("_LanesType", (types.Type,), {"__module__": __name__})
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind.name])
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Tiles begin at any entry; lanes are counted in whole vectors."""
    assert signature.args[0].layout == "C"
    entries = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = _VECTORS[kind.name].as_pointer()
    if kind.name.endswith("tile"):
        return builder.bitcast(builder.gep(entries, [arguments[1]]), vector)
    return builder.gep(builder.bitcast(entries, vector), [arguments[1]])


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, signature.return_type)
    return builder.load(address, align=4, typ=_VECTORS[signature.return_type.name])


def _load(_: Any, array: Any, index: Any) -> Any:
    return _LanesType(f"{array.dtype} lanes")(array, types.int64), _emit_load


def _load_tile(_: Any, array: Any, index: Any) -> Any:
    return _LanesType(f"{array.dtype} tile")(array, types.int64), _emit_load


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes)
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.int64, lanes), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind, byte, word = _LanesType(f"{array.dtype} lanes"), ir.IntType(8), ir.IntType(32)
        address = _address(context, builder, signature, arguments, kind)
        hint = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [byte.as_pointer()], hint)
        for offset in range(0, LANES * array.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(builder.bitcast(address, byte.as_pointer()), [word(offset)])
            builder.call(call, [line, word(0), word(3), word(1)])

    return types.void(array, types.int64), emit


def _add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        first = builder.insert_element(vector(ir.Undefined), arguments[1], ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), vector.count)(None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return total(total, getattr(types, total.name.split()[0]), total), emit


def _larger(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return left(left, left), emit


def _add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return total(total, total, total), emit


def _added_up(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [left] = arguments
        while half := left.type.count // 2:
            places = ir.VectorType(ir.IntType(32), half)
            low, high = (places(list(range(first, first + half))) for first in (0, half))
            left = builder.fadd(*(builder.shuffle_vector(left, left, own) for own in (low, high)))
        return builder.extract_element(left, ir.IntType(32)(0))

    return types.float64(lanes), emit


def _quick_max(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = "nnan", "nsz"
        return builder.select(
            builder.fcmp_ordered(">", *arguments, flags=flags), *arguments, flags=flags
        )

    return types.float64(types.float64, types.float64), emit


def _exceeds(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.fcmp_ordered(">", *arguments)
        return builder.zext(builder.bitcast(bits, ir.IntType(bits.type.count)), ir.IntType(32))

    return types.uint32(left, left), emit


def _either(_: Any, mask: Any, where_set: Any, elsewhere: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = arguments[1].type.count
        bits = builder.trunc(arguments[0], ir.IntType(count))
        return builder.select(
            builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)), *arguments[1:]
        )

    return elsewhere(types.uint32, elsewhere, elsewhere), emit


load: Callable[..., Any] = intrinsic(_load)  # (array, i): the i-th vector of the array
load_tile: Callable[..., Any] = intrinsic(_load_tile)  # (array, i): entry i and the next
prefetch: Callable[..., None] = intrinsic(_prefetch)  # (array, i): it will soon be loaded
store: Callable[..., None] = intrinsic(_store)  # (array, i, lanes)
add_scaled: Callable[..., Any] = intrinsic(_add_scaled)  # (total, factor, lanes)
larger: Callable[..., Any] = intrinsic(_larger)
add_product: Callable[..., Any] = intrinsic(_add_product)  # (total, lanes, lanes)
added_up: Callable[..., float] = intrinsic(_added_up)
# Of two floats. Unlike with `max`, a loop of them vectorises. But a NaN gives any result, so it
# is for engines alone.
quick_max: Callable[[float, float], float] = intrinsic(_quick_max)
exceeds: Callable[..., Any] = intrinsic(_exceeds)  # (left, right): a mask, with a bit for each lane
either: Callable[..., Any] = intrinsic(_either)  # (mask, where it is set, elsewhere)
