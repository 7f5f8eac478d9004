"""Cases for operators/quantization. All must agree to the last bit."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from .case import Array, Case, Draw, generates

LINEAR_OPS = ["quantize_linear"]
# In a saved program, Paddle 3.3 runs the kernel of quantize_linear for dequantize_linear too.
if version("paddlepaddle").startswith("2."):
    LINEAR_OPS.append("dequantize_linear")


def bit_length(draw: Draw) -> int:
    return draw.choice([8, 8, 8, 2, 4, 16])


def scales(draw: Draw, count: int, dtype: str = "float32") -> Array:
    """Now and then one is 0, as for a channel that was pruned."""
    return np.asarray(draw.floats([count], dtype, 0.2, 3) * (draw.ints([count], low=0) > 0), dtype)


def near_ties(draw: Draw, shape: Sequence[int], scale: Array, bits: int) -> Array:
    """Values on a level or halfway between two, give or take a last digit, or out of range."""
    qmax = 2 ** (bits - 1) - 1
    halves = draw.ints(shape, low=-2 * qmax - 9, high=2 * qmax + 9)
    values = np.asarray(halves / 2 * np.where(scale > 0, scale, 1e-6) / qmax, "float32")
    return np.asarray(values * (1 + draw.ints(shape, low=-1, high=1) * 2.0**-23), "float32")


def along(scale: Array, axis: int, rank: int) -> Array:
    return scale.reshape([-1 if i == axis else 1 for i in range(rank)])


def levels(draw: Draw, shape: Sequence[int], dtype: str) -> Array:
    return draw.ints(shape, dtype, -128, 127)


@generates(*LINEAR_OPS, fixtures=12)
def linear(op: str, draw: Draw) -> Case:
    shape, axis, bits = draw.shape(2, 4), draw.choice([-1, -1, 0, 1]), bit_length(draw)
    dtype = "float32" if op == "quantize_linear" else draw.choice(["float32"] * 3 + ["float64"])
    scale = scales(draw, 1 if axis < 0 else shape[axis], dtype)
    if op == "quantize_linear":
        if draw.chance(0.3):
            scale[:] = 2 ** (bits - 1) - 1  # Then ties are exact.
        x = near_ties(draw, shape, along(scale, axis, len(shape)), bits)
    else:
        x = levels(draw, shape, draw.choice([dtype, "int8"]))
    inputs: dict[str, Any] = {
        "X": draw.maybe_lod(x),
        "Scale": scale,
        "ZeroPoint": draw.ints(scale.shape, "int32"),
    }
    attrs: dict[str, Any] = {"quant_axis": axis, "bit_length": bits}
    attrs |= draw.some({"round_type": draw.integer(0, 1), "only_observer": draw.chance(0.2)})
    return Case(op, inputs, attrs, ["Y"], tolerance=0)


@generates("quantize_linear", fixtures=0, paddle3_fixtures=8)
def stated_range(op: str, draw: Draw) -> Case:
    """Paddle 3 reads qmax in place of bit_length. The last two are those of float8."""
    qmax = draw.choice([7, 255, 448, 57344])
    scale = draw.choice([scales(draw, 1), np.array([qmax], "float32")])
    shape = draw.shape(2, 4)
    x = draw.ints(shape, "float32", -40, 40) * 2.0 ** -draw.ints(shape, "float32", 5, 24) * scale
    inputs = {"X": x, "Scale": scale, "ZeroPoint": np.zeros([1], "float32")}
    return Case(op, inputs, {"quant_axis": -1, "qmin": -qmax, "qmax": qmax}, ["Y"], tolerance=0)


@generates(
    "fake_quantize_range_abs_max",
    "fake_quantize_moving_average_abs_max",
    "fake_quantize_dequantize_moving_average_abs_max",
    fixtures=5,
)
def learnt_scale(op: str, draw: Draw) -> Case:
    scale, bits = scales(draw, 1), bit_length(draw)
    inputs: dict[str, Any] = {
        "X": draw.maybe_lod(near_ties(draw, draw.shape(), scale, bits)),
        "InScale": scale,
    }
    attrs = {"is_test": True, "bit_length": bits} | draw.some({"round_type": draw.integer(0, 1)})
    return Case(op, inputs, attrs, tolerance=0)


@generates(
    "fake_quantize_abs_max",
    "fake_quantize_dequantize_abs_max",
    "fake_channel_wise_quantize_abs_max",
    "fake_channel_wise_quantize_dequantize_abs_max",
    fixtures=5,
)
def abs_max(op: str, draw: Draw) -> Case:
    scale, bits = scales(draw, 1), bit_length(draw)
    x = np.clip(near_ties(draw, draw.shape(2, 4), 1.5 * scale, bits), -1.5 * scale, 1.5 * scale)
    attrs = {"bit_length": bits} | draw.some({"round_type": draw.integer(0, 1)})
    if "channel" in op:
        attrs |= draw.some({"quant_axis": draw.integer(0, 1)})
    return Case(op, {"X": draw.maybe_lod(x)}, attrs, ["Out", "OutScale"], tolerance=0)


@generates("moving_average_abs_max_scale", fixtures=3)
def observer(op: str, draw: Draw) -> Case:
    return Case(
        op, {"X": draw.maybe_lod(draw.floats(draw.shape()))}, {"is_test": True}, tolerance=0
    )


@generates("fake_dequantize_max_abs", "dequantize_abs_max", fixtures=3)
def max_abs(op: str, draw: Draw) -> Case:
    dtype = draw.choice(["float32", "float64"]) if op.startswith("fake") else "float32"
    x = levels(draw, draw.shape(), dtype if op.startswith("fake") else "int8")
    inputs: dict[str, Any] = {"X": draw.maybe_lod(x), "Scale": scales(draw, 1, dtype)}
    return Case(op, inputs, {"max_range": draw.choice([127.0, 7.0, 5321.7])}, tolerance=0)


@generates("fake_channel_wise_dequantize_max_abs", fixtures=6)
def channels(op: str, draw: Draw) -> Case:
    dtype, shape = draw.choice(["float32", "float32", "float64"]), draw.shape(2, 4)
    of_sums = draw.chance()
    axis = draw.integer(1, len(shape) - 1) if of_sums else draw.integer(0, 1)
    given = [scales(draw, count, dtype) for count in [shape[axis], 1][: 1 + of_sums]]
    attrs: dict[str, Any] = {"x_num_col_dims" if of_sums else "quant_axis": axis}
    attrs["quant_bits"] = [draw.choice([8, 8, 4]) for _ in given]
    inputs: dict[str, Any] = {"X": draw.maybe_lod(levels(draw, shape, dtype)), "Scales": given}
    return Case(op, inputs, attrs, tolerance=0)


@generates("dequantize_log")
def logarithmic(op: str, draw: Draw) -> Case:
    x = draw.maybe_lod(levels(draw, draw.shape(), "int8"))
    return Case(op, {"X": x, "Dict": draw.floats([128], low=0)}, tolerance=0)
