"""Cases for the ops of operators/math that order, search and count."""

from __future__ import annotations

from typing import Any

import numpy as np

from .case import Call, Case, Draw, generates
from .cases_math import FLOATS, NUMBERS

INDEX_DTYPES = [2, 3]


@generates("top_k_v2", fixtures=0)
def few_of_many(op: str, draw: Draw) -> Case:
    x = draw.distinct([draw.integer(200, 5000), draw.integer(1, 2)], draw.choice(NUMBERS))
    attrs = {"k": draw.integer(1, 40), "axis": 0, "largest": draw.chance()}
    return Case(op, {"X": x}, attrs, ["Out", "Indices"], tolerance=0)


@generates("unique", "unique_consecutive", fixtures=4)
def unique(op: str, draw: Draw) -> Case:
    x = draw.ints(draw.shape(1, 3), draw.choice(NUMBERS), -1, 1)
    attrs: dict[str, Any] = {"return_inverse": True, "return_counts": True}
    attrs["dtype"] = draw.choice(INDEX_DTYPES)
    outputs = ["Out", "Index", "Counts"]
    if draw.chance():
        attrs["axis"] = [draw.integer(0, x.ndim - 1)]
    if op == "unique":
        attrs |= {"is_sorted": True, "return_index": True}
        # Of many equal slices, Paddle's sort takes any to be the first.
        outputs += ["Indices"] * ("axis" not in attrs or max(x.shape) <= 16)
    return Case(op, {"X": x}, attrs, outputs, tolerance=0)


@generates("unique", "unique_with_counts")
def unique_as_in_fluid(op: str, draw: Draw) -> Case:
    x = draw.ints(draw.shape(1, 1), draw.choice(NUMBERS), -3, 3)
    outputs = ["Out", "Index"] + ["Count"] * (op == "unique_with_counts")
    attrs: dict[str, Any] = {"dtype": draw.choice(INDEX_DTYPES)}
    if draw.paddle3:  # It has only the sorted form.
        attrs |= {"is_sorted": True, "return_inverse": True}
    return Case(op, {"X": x}, attrs, outputs, tolerance=0)


@generates("nanmedian", fixtures=3, paddle3_fixtures=2)
def nanmedian(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(), draw.choice(NUMBERS))
    if x.dtype.kind == "f":
        x[np.abs(x) < 0.4] = np.nan
    axes = [axis for axis in range(x.ndim) if draw.chance()]
    return Case(op, {"X": x}, {"axis": axes, "keepdim": draw.chance()})


@generates("median", fixtures=0, paddle3_fixtures=4)
def median(op: str, draw: Draw) -> Case:
    x = draw.distinct(draw.shape(), draw.choice(NUMBERS))
    mode = draw.choice(["avg", "min"])
    attrs = {"axis": draw.choice([[], [draw.axis(x.ndim)]]), "keepdim": draw.chance(), "mode": mode}
    outputs = ["Out"] + ["MedianIndex"] * (mode == "min")
    return Case(op, {"X": x}, attrs, outputs, call=Call("_C_ops.median", list(attrs.values())))


@generates("mode", fixtures=3)
def mode(op: str, draw: Draw) -> Case:
    # Paddle's sort keeps the order of equal values only along a short axis.
    x = draw.ints([min(dim, 16) for dim in draw.shape()], draw.choice(NUMBERS), -2, 2)
    attrs = {"axis": draw.axis(x.ndim), "keepdim": draw.chance()}
    return Case(op, {"X": x}, attrs, ["Out", "Indices"], tolerance=0)


@generates("cummax", "cummin")
def running_extreme(op: str, draw: Draw) -> Case:
    x = draw.ints(draw.shape(), draw.choice(NUMBERS))
    if x.dtype.kind == "f":
        x[x == 0] = np.nan
    attrs = {"axis": draw.axis(x.ndim), "dtype": draw.choice(INDEX_DTYPES)}
    return Case(op, {"x": x}, attrs, ["out", "indices"], tolerance=0)


@generates("searchsorted", fixtures=3)
def searchsorted(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(NUMBERS)
    sequences = np.sort(draw.ints([*draw.choice([[], shape[:-1]]), draw.integer(1, 7)], dtype))
    values = draw.values(shape, draw.choice([dtype, draw.choice(NUMBERS)]))
    attrs = draw.some({"right": draw.chance(), "out_int32": draw.chance()})
    return Case(op, {"SortedSequence": sequences, "Values": values}, attrs)


@generates("bincount", fixtures=3)
def bincount(op: str, draw: Draw) -> Case:
    x = draw.ints(draw.shape(1, 1), draw.choice(["int32", "int64"]), 0, 6)
    weights = draw.some({"Weights": draw.values(x.shape, draw.choice(NUMBERS))})
    return Case(op, {"X": x} | weights, draw.some({"minlength": draw.integer(0, 9)}))


@generates("histogram", fixtures=3, paddle3_fixtures=5)
def histogram(op: str, draw: Draw) -> Case:
    if draw.chance(0.4):
        return weighted_histogram(op, draw)
    attrs = {"bins": draw.integer(1, 7)}
    if draw.chance():
        attrs |= {"min": draw.integer(-3, -1), "max": draw.integer(0, 3)}
    return Case(op, {"X": draw.values(draw.shape(), draw.choice(NUMBERS))}, attrs)


def weighted_histogram(op: str, draw: Draw) -> Case:
    """Paddle 2.6 refuses these."""
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    inputs = {"X": draw.floats(shape, dtype), "Weight": draw.floats(shape, dtype, 0.1, 2)}
    attrs = {"bins": draw.integer(1, 7), "min": -2.5, "max": 2.25, "density": draw.chance()}
    return Case(op, inputs, attrs, call=Call("_C_ops.histogram", list(attrs.values())))
