"""Cases for the linear algebra of operators/math."""

from __future__ import annotations

import numpy as np

from .case import Array, Call, Case, Draw, Results, generates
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


@generates("renorm")
def renorm(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS))
    attrs = {"p": draw.choice([1.0, 2.0, 2.5]), "max_norm": draw.number(0.5, 4)}
    return Case(op, {"X": x}, attrs | {"axis": draw.integer(0, x.ndim - 1)})


def rectangles(draw: Draw, rows: int, columns: int) -> Array:
    """With singular values that are far apart, so that their vectors are well defined."""
    batch, count = draw.shape(0, 1), min(rows, columns)
    left, right = (
        np.linalg.qr(draw.rng.normal(size=(*batch, n, count)))[0] for n in (rows, columns)
    )
    matrices = left * np.arange(1, count + 1) @ right.swapaxes(-1, -2)
    return np.asarray(np.round(matrices, 2), draw.choice(FLOATS))


def side(draw: Draw) -> int:
    return draw.integer(2, 3) if draw.small else draw.integer(1, 9)


def signs_of_peaks(columns: Array) -> Array:
    """What makes the largest element of each column positive, as oar has it."""
    peaks = np.abs(columns).argmax(-2)[..., None, :]
    return np.asarray(np.sign(np.take_along_axis(columns, peaks, -2)))


@generates("qr", fixtures=4)
def qr(op: str, draw: Draw) -> Case:
    x, mode = rectangles(draw, side(draw), side(draw)), draw.choice(["reduced", "complete", "r"])
    return Case(op, {"X": x}, {"mode": mode}, ["R"] if mode == "r" else ["Q", "R"], 1e-4)


@generates("svd", fixtures=4)
def svd(op: str, draw: Draw) -> Case:
    rows, columns = side(draw), side(draw)

    def fix_signs(results: Results) -> None:
        u, vh = results["U"][0], results["VH"][0]
        signs = signs_of_peaks(u.array if rows < columns else vh.array.swapaxes(-1, -2))
        u.array, vh.array = u.array * signs, vh.array * signs.swapaxes(-1, -2)

    attrs = {"full_matrices": rows == columns and draw.chance()}
    return Case(
        op, {"X": rectangles(draw, rows, columns)}, attrs, ["U", "S", "VH"], 1e-4, fix_signs
    )


@generates("eigh", "eigvalsh")
def eigh(op: str, draw: Draw) -> Case:
    def fix_signs(results: Results) -> None:
        vectors = results["Eigenvectors"][0]
        vectors.array = vectors.array * signs_of_peaks(vectors.array)

    n, attrs = side(draw), draw.some({"UPLO": draw.choice("LU")})
    x = draw.floats([*draw.shape(0, 1), n, n], "float64", -0.5, 0.5)
    x = np.asarray(np.round(x + np.diag(draw.distinct([n])) * 8, 2), draw.choice(FLOATS))
    if op == "eigvalsh":
        return Case(op, {"X": x}, attrs, ["Eigenvalues"], 1e-4)
    return Case(op, {"X": x}, attrs, ["Eigenvalues", "Eigenvectors"], 1e-4, fix_signs)


@generates("matrix_rank", fixtures=4, paddle3_fixtures=1)
def matrix_rank(op: str, draw: Draw) -> Case:
    hermitian, rows = draw.chance(0.3), side(draw) + 1
    x = rectangles(draw, rows, rows if hermitian else side(draw))
    if not hermitian and draw.chance():
        x[..., 0, :] = 0
    attrs = {"hermitian": hermitian, "use_default_tol": draw.chance(), "tol": 1.505}
    return Case(op, {"X": x}, attrs)


@generates("reduce_as", fixtures=0, paddle3_fixtures=3)
def reduce_as(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(2), draw.choice(NUMBERS)
    kept = [draw.choice([dim, 1]) for dim in shape[draw.integer(0, len(shape) - 1) :]]
    if dtype == "int32" and np.prod(kept) == np.prod(shape):
        dtype = "int64"  # Paddle widens int32 only when there is something to sum; oar always does.
    inputs = {"x": draw.values(shape, dtype), "target": np.zeros(kept, dtype)}
    return Case(op, inputs, outputs=["out"], call=Call(op))
