"""Cases for the ops of operators/tensor on diagonals and triangles."""

from __future__ import annotations

import numpy as np

from .case import Case, Draw, generates
from .cases_tensor import DTYPES


def two_axes(draw: Draw, rank: int) -> list[int]:
    return [int(axis) - draw.choice([0, rank]) for axis in draw.rng.permutation(rank)[:2]]


@generates("diag_v2", fixtures=4)
def diag(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(1, 2), draw.choice(DTYPES))
    attrs = {"offset": draw.integer(1 - x.shape[0], x.shape[-1] - 1), "padding_value": 3.0}
    return Case(op, {"X": x}, draw.some(attrs), tolerance=0)


@generates("diag_embed")
def diag_embed(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(1, 3), draw.choice(DTYPES))
    rows, columns = two_axes(draw, x.ndim + 1)
    attrs = {"offset": draw.integer(-1, 1), "dim1": rows, "dim2": columns}
    return Case(op, {"Input": x}, attrs, tolerance=0)


@generates("diagonal", "fill_diagonal_tensor")
def diagonal(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(2), draw.choice(DTYPES))
    rows, columns = two_axes(draw, x.ndim)
    offset = draw.integer(1 - x.shape[rows], x.shape[columns] - 1)
    if op == "diagonal":
        return Case(op, {"Input": x}, {"offset": offset, "axis1": rows, "axis2": columns})
    y = draw.values(np.atleast_2d(x.diagonal(offset, rows, columns)).shape, x.dtype.name)
    attrs = {"offset": offset, "dim1": rows % x.ndim, "dim2": columns % x.ndim}
    return Case(op, {"X": x, "Y": y}, attrs, tolerance=0)


@generates("fill_diagonal", fixtures=3)
def fill_diagonal(op: str, draw: Draw) -> Case:
    shape = draw.choice([[draw.integer(1, 8), draw.integer(1, 3)], [draw.integer(1, 3)] * 3])
    # Unless it wraps, Paddle stops within the first matrix of a cube.
    attrs = {"value": 7.0, "offset": draw.integer(-1, 1), "wrap": len(shape) > 2 or draw.chance()}
    return Case(op, {"X": draw.values(shape, draw.choice(DTYPES))}, attrs, tolerance=0)


@generates("tril_indices", "triu_indices", fixtures=3)
def triangle_indices(op: str, draw: Draw) -> Case:
    names = ["rows", "cols"] if op == "tril_indices" else ["row", "col"]
    attrs = {name: draw.integer(1, 5) for name in names}
    attrs |= {"offset": draw.integer(-3, 3), "dtype": draw.choice([2, 3])}
    return Case(op, {}, attrs, ["out"])
