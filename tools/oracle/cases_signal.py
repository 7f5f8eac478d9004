"""Fourier transforms, frames and complex numbers."""

from __future__ import annotations

from typing import Any

from .case import Array, Case, Draw, generates

FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]


def transform_attrs(draw: Draw, rank: int) -> dict[str, Any]:
    axes = [int(axis) for axis in draw.rng.permutation(rank)[: draw.integer(1, rank)]]
    return {
        "axes": axes,
        "normalization": draw.choice(["backward", "forward", "ortho"]),
        "forward": draw.chance(),
    }


def tolerance_of(x: Array) -> float:
    return 1e-4 if x.dtype in ("float32", "complex64") else 1e-11


@generates("fft_c2c", "fft_r2c", "fft_c2r", fixtures=6)
def fft(op: str, draw: Draw) -> Case:
    shape = draw.shape(1, 3)
    attrs = transform_attrs(draw, len(shape))
    last = attrs["axes"][-1]
    if draw.chance():
        shape[last] = draw.integer(4, 9 if draw.small else 300)
    if op == "fft_r2c":
        attrs["onesided"] = draw.chance()
    elif op == "fft_c2r":
        shape[last] = max(shape[last], 2)
        attrs["last_dim_size"] = draw.choice([0, 2 * shape[last] - 2, 2 * shape[last] - 1])
    x = draw.values(shape, draw.choice(FLOATS if op == "fft_r2c" else COMPLEX))
    return Case(op, {"X": draw.maybe_lod(x)}, attrs, tolerance=tolerance_of(x))


@generates("stft", fixtures=3)
def stft(op: str, draw: Draw) -> Case:
    dtype = draw.choice(FLOATS)
    n_fft = draw.integer(2, 6 if draw.small else 80)
    x = draw.floats([draw.integer(1, 2), n_fft + draw.integer(0, 5 if draw.small else 90)], dtype)
    attrs = {
        "n_fft": n_fft,
        "hop_length": draw.integer(1, n_fft + 1),
        "normalized": draw.chance(),
        "onesided": True,  # Paddle's kernel fails without it.
    }
    inputs = {"X": x, "Window": draw.floats([n_fft], dtype)}
    return Case(op, inputs, attrs, tolerance=tolerance_of(x))


@generates("frame", "overlap_add", fixtures=5)
def frames(op: str, draw: Draw) -> Case:
    shape = draw.shape(1 if op == "frame" else 2, 4)
    axis = draw.choice([0, -1])
    if op == "frame":
        shape[axis] += draw.integer(0, 4)
        attrs = {"frame_length": draw.integer(1, shape[axis]), "hop_length": draw.integer(1, 3)}
    else:
        attrs = {"hop_length": draw.integer(1, shape[1 if axis == 0 else -2])}
    x = draw.values(shape, draw.choice([*FLOATS, *COMPLEX, "int32", "int64"]))
    return Case(op, {"X": draw.maybe_lod(x)}, {**attrs, "axis": axis})


def broadcasting_pair(draw: Draw, dtype: str) -> dict[str, Array]:
    shape = draw.shape()
    part = [draw.choice([1, dim]) for dim in shape[draw.integer(0, len(shape) - 1) :]]
    return {"X": draw.values(shape, dtype), "Y": draw.values(part, dtype)}


@generates("complex")
def make_complex(op: str, draw: Draw) -> Case:
    pair = broadcasting_pair(draw, draw.choice(FLOATS))
    return Case(op, {slot: draw.maybe_lod(array) for slot, array in pair.items()})


@generates("as_complex", "as_real", "real", "imag", "angle", "conj", fixtures=3)
def parts(op: str, draw: Draw) -> Case:
    dtypes = {"as_complex": FLOATS, "angle": COMPLEX + FLOATS, "conj": [*COMPLEX, "int32"]}
    shape = draw.shape(1, 3) + [2] * (op == "as_complex")
    return Case(op, {"X": draw.maybe_lod(draw.values(shape, draw.choice(dtypes.get(op, COMPLEX))))})


def nonzero(x: Array) -> Array:
    x[x == 0] = 1
    return x


@generates("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div")
def complex_arithmetic(op: str, draw: Draw) -> Case:
    pair = broadcasting_pair(draw, draw.choice(COMPLEX))
    return Case(op, {"X": pair["X"], "Y": nonzero(pair["Y"])})


@generates("abs", "exp", "sin", "cos", "tanh", "scale", "reduce_sum", "reduce_mean", fixtures=1)
def complex_function(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(), draw.choice(COMPLEX))
    attrs: dict[str, Any] = {}
    if op == "scale":
        attrs = {"scale": 1.5, "bias": draw.number(-2, 2), "bias_after_scale": draw.chance()}
    elif op.startswith("reduce"):
        attrs = {"dim": transform_attrs(draw, x.ndim)["axes"], "keep_dim": draw.chance()}
    return Case(op, {"X": x}, attrs, tolerance=1e-4)


@generates(
    "sqrt", "log", "square", "reciprocal", "pow", "elementwise_pow", fixtures=0, paddle3_fixtures=1
)
def complex_power(op: str, draw: Draw) -> Case:
    """Paddle 2.6 has these for real numbers alone, so half of the cases are real."""
    pair = broadcasting_pair(draw, draw.choice(COMPLEX))
    if not draw.small and draw.chance():
        pair = {slot: abs(array) for slot, array in pair.items()}
    inputs = {"X": nonzero(pair["X"])} | ({"Y": pair["Y"]} if op == "elementwise_pow" else {})
    attrs = {"factor": draw.choice([2.0, 3.0, -0.5, 1.25])} if op == "pow" else {}
    return Case(op, inputs, attrs, tolerance=1e-4)


@generates("matmul_v2")
def complex_product(op: str, draw: Draw) -> Case:
    dtype = draw.choice(COMPLEX)
    m, n, k = (draw.integer(1, 3) for _ in range(3))
    attrs = {"trans_x": draw.chance(), "trans_y": draw.chance()}
    x = draw.values(draw.choice([[], [2]]) + ([k, m] if attrs["trans_x"] else [m, k]), dtype)
    y = draw.values(
        draw.choice([[], [2], [2, 1]]) + ([n, k] if attrs["trans_y"] else [k, n]), dtype
    )
    return Case(op, {"X": x, "Y": y}, attrs)
