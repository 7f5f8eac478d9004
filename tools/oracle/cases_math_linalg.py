"""Cases for the linear algebra of operators/math."""

from __future__ import annotations

import numpy as np

from .case import Array, Case, Draw, generates
from .cases_math import FLOATS, NUMBERS


def squares(draw: Draw, batch: list[int], dtype: str) -> Array:
    """Far from singular, and with their rows mixed, so that they need pivoting."""
    n = draw.integer(1, 3 if draw.small else 9)
    matrices = draw.floats([*batch, n, n], dtype, -1, 1) / 2 + np.eye(n, dtype=dtype) * n
    return np.asarray(np.round(matrices[..., draw.rng.permutation(n), :], 2))


@generates("inverse", "determinant", "slogdeterminant", "matrix_power")
def on_squares(op: str, draw: Draw) -> Case:
    x = squares(draw, draw.shape(0, 2), draw.choice(FLOATS))
    if op == "matrix_power":
        return Case(op, {"X": x / x.shape[-1]}, {"n": draw.integer(-5, 6)}, tolerance=1e-4)
    return Case(op, {"Input": x}, outputs=["Output" if op == "inverse" else "Out"])


@generates("cholesky")
def cholesky(op: str, draw: Draw) -> Case:
    x = squares(draw, draw.shape(0, 2), draw.choice(FLOATS))
    symmetric = np.round(x @ x.swapaxes(-1, -2), 2)
    return Case(op, {"X": symmetric}, draw.some({"upper": draw.chance()}))


@generates("solve", "triangular_solve", "cholesky_solve", fixtures=3)
def system(op: str, draw: Draw) -> Case:
    dtype = draw.choice(FLOATS)
    batch = draw.shape(0, 2)
    a_batch, b_batch = ([draw.choice([dim, dim, 1]) for dim in batch] for _ in range(2))
    a = squares(draw, a_batch[draw.integer(0, len(batch)) :], dtype)
    n = a.shape[-1]
    b = draw.floats([*b_batch, n, draw.integer(1, 3)], dtype)
    if op == "solve":
        vectors = draw.floats(draw.choice([[n], list(a.shape[:-1])]), dtype)
        return Case(op, {"X": a, "Y": draw.choice([b, vectors])})
    a = draw.floats(a.shape, dtype, -0.5, 0.5) + np.eye(n, dtype=dtype) * 2
    if op == "cholesky_solve":
        return Case(op, {"X": b, "Y": a}, {"upper": draw.chance()})
    attrs = {name: draw.chance() for name in ("upper", "transpose", "unitriangular")}
    return Case(op, {"X": a, "Y": b}, draw.some(attrs))


@generates("multi_dot", fixtures=3)
def multi_dot(op: str, draw: Draw) -> Case:
    dims = draw.shape(3, 5)
    shapes = [dims[i : i + 2] for i in range(len(dims) - 1)]
    shapes[0] = shapes[0][draw.integer(0, 1) :]
    shapes[-1] = shapes[-1][: draw.integer(1, 2)]
    dtype = draw.choice(FLOATS)
    return Case(op, {"X": [draw.floats(shape, dtype) for shape in shapes]}, tolerance=1e-4)


@generates("kron")
def kron(op: str, draw: Draw) -> Case:
    dtype = draw.choice(NUMBERS)
    return Case(op, {slot: draw.values(draw.shape(1, 3), dtype) for slot in "XY"})


@generates("cross")
def cross(op: str, draw: Draw) -> Case:
    shape = draw.shape()
    axis = draw.axis(len(shape))
    shape[axis] = 3
    dtype = draw.choice(NUMBERS)
    return Case(op, {slot: draw.values(shape, dtype) for slot in "XY"}, draw.some({"dim": axis}))


@generates("trace")
def trace(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(2), draw.choice(NUMBERS))
    rows, columns = (int(axis) for axis in draw.rng.permutation(x.ndim)[:2])
    offset = draw.integer(-2, 2) * (rows < columns)  # Paddle 2.6 puts the two axes in order.
    attrs = {"offset": offset, "axis1": rows, "axis2": columns - x.ndim}
    return Case(op, {"Input": x}, attrs)


@generates("dist", fixtures=4)
def dist(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    other = [draw.choice([dim, 1]) for dim in shape[draw.integer(0, len(shape) - 1) :]]
    p = draw.choice([0.0, 1.0, 2.0, 2.5, np.inf, -np.inf])
    return Case(op, {"X": draw.floats(shape, dtype), "Y": draw.floats(other, dtype)}, {"p": p})
