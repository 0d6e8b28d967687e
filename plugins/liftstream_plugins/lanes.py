"""Adds to a few neighbouring sums in one instruction, which numba does not do by itself."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.extending import intrinsic

from liftstream.plugin import Floats


def _add_products(_: Any, sums: Any, at: Any, left: Any, right: Any) -> Any:
    """For kernels: ``sums.flat[at + k] += left[k] * right[k]``, over two tuples of floats.

    Each lane is rounded as plain code would round it, so every CPU gives the same bits.
    """
    if (sums.dtype, sums.layout) != (types.float64, "C"):
        return None
    vector = ir.VectorType(ir.DoubleType(), len(left))

    def lanes(builder: Any, floats: Any) -> Any:
        packed = vector(ir.Undefined)
        for k in range(len(left)):
            lane = builder.extract_value(floats, k)
            packed = builder.insert_element(packed, lane, ir.IntType(32)(k))
        return packed

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(sums)(context, builder, values[0]).data
        target = builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())
        products = builder.fmul(lanes(builder, values[2]), lanes(builder, values[3]))
        builder.store(builder.fadd(builder.load(target, align=8), products), target, align=8)

    floats = types.UniTuple(types.float64, len(left))  # type: ignore[no-untyped-call]
    return types.void(sums, types.uint64, floats, floats), generate


add_products: Any = intrinsic(_add_products)


@njit(cache=True)
def four(matrix: Floats, row: int) -> tuple[float, float, float, float]:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2], matrix[row, 3]
