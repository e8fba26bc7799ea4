"""Shorter code for what kernels are made of: entries of flat arrays, arithmetic and ranges.

It means the same as numba's, which has thirty instructions for `array[i]` and a hundred for a loop.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_RANGES = types.range_state64_type, types.range_iter64_type


class _Lower(Lower):  # type: ignore[misc]
    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if not self._plain(array, index):
            return super().lower_getitem(kind, expression, array, index, call)
        own = self.typeof(array.name).dtype
        entry = self.context.unpack_value(self.builder, own, self._address(array, index))
        return self.context.cast(self.builder, entry, own, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if not self._plain(array, index):
            return super().lower_setitem(array, index, value, call)
        own, address = self.typeof(array.name).dtype, self._address(array, index)
        return self.context.pack_value(self.builder, own, self._cast_var(value, own), address)

    def lower_binop(self, kind: Any, expression: Any, operator: Any) -> Any:
        call, context = self.fndesc.calltypes[expression], self.context
        numbers = all(isinstance(own, types.Number) for own in call.args)
        if not numbers or operator.__name__ == "pow":  # numba writes out a constant power
            return super().lower_binop(kind, expression, operator)
        operands = list(map(self._cast_var, (expression.lhs, expression.rhs), call.args))
        result = context.get_function(operator, call)(self.builder, operands)
        return context.cast(self.builder, result, call.return_type, kind)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        """A loop over a range keeps one counter. An iterator's last field is then unused."""
        looping = expression.op in ("getiter", "iternext")
        if not (looping and self.typeof(expression.value.name) in _RANGES):
            return super().lower_expr(kind, expression)
        builder, own = self.builder, self.loadvar(expression.value.name)
        counter, stop, step = (builder.extract_value(own, field) for field in range(3))
        if expression.op == "getiter":
            cell = cgutils.alloca_once_value(builder, counter)
            return cgutils.pack_struct(builder, (cell, stop, step, cell))
        i, rising = builder.load(counter), builder.icmp_signed(">", step, step.type(0))
        builder.store(builder.add(i, step, flags=["nsw"]), counter)
        inside = builder.select(rising, *(builder.icmp_signed(way, i, stop) for way in "<>"))
        return cgutils.pack_struct(builder, (i, inside))

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:  # or else there is no reference to drop
            super().delvar(name)

    def _plain(self, array: Any, index: Any) -> bool:
        kind = self.typeof(array.name)
        flat = isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"
        whole = isinstance(self.typeof(index.name), types.Integer)
        return flat and whole and not self.context.enable_boundscheck

    def _address(self, array: Any, index: Any) -> Any:
        builder, model = self.builder, self.context.data_model_manager[self.typeof(array.name)]
        whole, place = self.loadvar(array.name), self._cast_var(index, types.intp)
        if self.typeof(index.name).signed:
            wrapped = builder.add(place, model.get(builder, whole, "nitems"))
            place = builder.select(cgutils.is_neg_int(builder, place), wrapped, place)
        return builder.gep(model.get(builder, whole, "data"), [place], inbounds=True)


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(NativeLowering):  # type: ignore[misc]
    _name = "phistar_lowering"
    lowering_class = _Lower
