"""Cases for the ops of operators/tensor that gather, scatter, mask and make patterns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .case import Array, Case, Draw, generates
from .cases_fill import DTYPES as DTYPE_NUMBERS
from .cases_tensor import DTYPES, exact, lod_rule, tensor


def indices(draw: Draw, shape: Sequence[int], limit: int) -> Array:
    return draw.ints(shape, draw.choice(["int32", "int64"]), 0, limit - 1)


def tuples(draw: Draw, shape: Sequence[int]) -> Array:
    """Coordinates on some leading axes of `shape`."""
    outer, limits = draw.shape(0, 2), shape[: draw.integer(1, len(shape))]
    return np.stack([draw.ints(outer, "int64", 0, limit - 1) for limit in limits], -1)


@generates("gather", "index_select", fixtures=4)
def gather(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    axis, count = draw.integer(0, x.array.ndim - 1), draw.integer(1, 4)
    dim = x.array.shape[axis]
    if op == "index_select":
        index = indices(draw, [count], dim)
        return exact(op, {"X": x, "Index": index}, {"dim": axis - x.array.ndim * draw.chance()}, x)
    index = indices(draw, draw.choice([[count], [count], [count, 1], []]), dim)
    if draw.chance(0.3):
        return exact(op, {"X": x, "Index": index, "Axis": np.array([axis], "int32")}, {}, x)
    return exact(op, {"X": x, "Index": index}, {"axis": axis}, x)


@generates("gather_nd", "scatter_nd_add", fixtures=3)
def by_tuples(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(1, 3))
    index = tuples(draw, x.array.shape)
    if op == "gather_nd":
        return exact(op, {"X": x, "Index": index}, {}, x)
    updates = draw.values(index.shape[:-1] + x.array.shape[index.shape[-1] :], x.array.dtype.name)
    return Case(op, {"X": x, "Index": index, "Updates": updates}, amend=lod_rule(x))


@generates("index_sample")
def index_sample(op: str, draw: Draw) -> Case:
    rows, columns = draw.shape(2, 2)
    index = draw.maybe_lod(indices(draw, [rows, draw.integer(1, 4)], columns))
    return exact(op, {"X": tensor(draw, [rows, columns]), "Index": index}, {}, index)


@generates("take_along_axis", "put_along_axis", fixtures=8)
def along_axis(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(1, 3), draw.choice(DTYPES))
    axis = draw.integer(0, x.ndim - 1)
    shape = list(x.shape)  # Paddle 2.6 loses its place if any later dim is smaller.
    shape[0], shape[axis] = draw.integer(1, shape[0]), draw.integer(1, 4)
    inputs = {"Input": x, "Index": indices(draw, shape, x.shape[axis])}
    attrs: dict[str, Any] = {"Axis": axis}
    if op == "put_along_axis":
        inputs["Value"] = draw.values(shape, x.dtype.name)
        reduce = draw.choice(["assign", "add", "mul", "multiply", "mean", "amax", "amin"])
        attrs |= {"Reduce": reduce, "Include_self": draw.chance()}
    return Case(op, inputs, attrs, ["Result"])


@generates("scatter", fixtures=4)
def scatter(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(1, 3))
    count = draw.integer(1, 4)
    inputs: dict[str, Any] = {
        "X": x,
        "Ids": indices(draw, draw.choice([[count], [count, 1]]), len(x.array)),
        "Updates": draw.values([count, *x.array.shape[1:]], x.array.dtype.name),
    }
    return Case(op, inputs, draw.some({"overwrite": draw.chance(0.3)}), amend=lod_rule(x))


@generates("repeat_interleave", fixtures=3)
def repeat_interleave(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(1, 3))
    axis = draw.integer(0, x.array.ndim - 1)  # A negative one crashes Paddle.
    if draw.chance():
        return exact(op, {"X": x}, {"dim": axis, "Repeats": draw.integer(1, 3)}, x)
    repeats = indices(draw, [x.array.shape[axis]], 4)
    repeats[0] = 2
    return exact(op, {"X": x, "RepeatsTensor": repeats}, {"dim": axis}, x)


@generates("where_index", "masked_select", fixtures=3)
def masks(op: str, draw: Draw) -> Case:
    shape = draw.shape()
    if op == "where_index":
        condition = draw.ints(shape, draw.choice([*DTYPES, "bool"]), -1, 1)
        return exact(op, {"Condition": condition}, {})
    x, mask = ([1 if draw.chance(0.2) else dim for dim in shape] for _ in "ab")
    inputs = {"X": tensor(draw, x), "Mask": draw.values(mask, "bool")}
    return exact(op, inputs, {}, outputs=["Y"])


@generates("range", "linspace", fixtures=4)
def ramp(op: str, draw: Draw) -> Case:
    dtype = draw.choice(DTYPES)
    start, end = draw.values([1], dtype), draw.values([1], dtype)
    if op == "linspace":
        inputs = {"Start": start, "Stop": end, "Num": draw.ints([1], "int32", 1, 9)}
        return Case(op, inputs, {"dtype": DTYPE_NUMBERS[draw.choice([dtype, "float32"])]})
    step = draw.integer(1, 3) if "int" in dtype else draw.choice([0.1, 0.2, 0.25, 0.7])
    inputs = {"Start": start, "End": end, "Step": np.array([step if end > start else -step], dtype)}
    return Case(op, inputs)


@generates("eye")
def eye(op: str, draw: Draw) -> Case:
    rows, columns = draw.shape(2, 2)
    attrs = {"num_columns": columns, "dtype": DTYPE_NUMBERS[draw.choice(DTYPES)]}
    return exact(op, {}, {"num_rows": rows} | draw.some(attrs))


@generates("tril_triu", fixtures=4)
def triangle(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(2, 3), [*DTYPES, "bool", "complex128"])
    return exact(
        op, {"X": x}, draw.some({"diagonal": draw.integer(-3, 3), "lower": draw.chance()}), x
    )


@generates("one_hot_v2", fixtures=3)
def one_hot(op: str, draw: Draw) -> Case:
    depth = draw.integer(1, 5)
    x = draw.maybe_lod(indices(draw, draw.shape(0, 2), depth))
    if draw.chance(0.3):
        return exact(op, {"X": x, "depth_tensor": np.array([depth], "int32")}, {}, x)
    return exact(op, {"X": x}, {"depth": depth}, x)


@generates("index_add")
def index_add(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(), draw.choice(DTYPES))
    axis = draw.axis(x.ndim)
    index = draw.ints([draw.integer(1, 4)], draw.choice(["int32", "int64"]), 0, x.shape[axis] - 1)
    values = draw.values(x.take(index, axis).shape, x.dtype.name)
    return Case(op, {"X": x, "Index": index, "AddValue": values}, {"axis": axis})


@generates("multiplex")
def multiplex(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(2, 3), draw.choice(DTYPES)
    candidates = [draw.values(shape, dtype) for _ in range(draw.integer(2, 3))]
    ids = draw.ints([shape[0], 1], "int32", 0, len(candidates) - 1)
    return Case(op, {"X": candidates, "Ids": ids}, tolerance=0)
