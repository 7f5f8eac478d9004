"""Sampling, and the fused ops of transformers. A sampler's cases have just one possible result."""

from __future__ import annotations

from typing import Any

import numpy as np

from .case import Array, Call, Case, Draw, generates
from .cases_math import keep_lod

FLOATS = ["float32", "float64"]


def one_hot_rows(draw: Draw, rows: list[int]) -> Array:
    classes = draw.integer(2, 5)
    return np.eye(classes, dtype=draw.choice(FLOATS))[draw.ints(rows, low=0, high=classes - 1)]


@generates("multinomial", fixtures=3)
def multinomial(op: str, draw: Draw) -> Case:
    replacement = draw.chance()
    attrs = {"num_samples": draw.integer(1, 4) if replacement else 1, "replacement": replacement}
    return Case(op, {"X": draw.maybe_lod(3 * one_hot_rows(draw, draw.shape(0, 1)))}, attrs)


@generates("sampling_id", "bernoulli")
def certain_draws(op: str, draw: Draw) -> Case:
    return Case(op, {"X": draw.maybe_lod(one_hot_rows(draw, draw.shape(1, 1)))})


@generates("poisson", "dirichlet", fixtures=1)
def degenerate(op: str, draw: Draw) -> Case:
    slot, value = ("X", 0) if op == "poisson" else ("Alpha", 2)
    x = np.full([*draw.shape(1, 2), 1], value, draw.choice(FLOATS))
    given = draw.maybe_lod(x)
    return Case(op, {slot: given}, amend=keep_lod(given) if op == "dirichlet" else None)


@generates("gumbel_softmax")
def gumbel_softmax(op: str, draw: Draw) -> Case:
    x = 100 * one_hot_rows(draw, draw.shape(1, 2))
    axis = draw.axis(x.ndim)
    attrs = {"temperature": draw.number(0.5, 2), "hard": draw.chance(), "axis": axis}
    return Case(op, {"X": draw.maybe_lod(np.moveaxis(x, -1, axis).copy())}, attrs)


@generates("binomial", fixtures=0, paddle3_fixtures=1)
def binomial(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    inputs = {"count": draw.ints(shape, dtype, 0, 9), "prob": draw.ints(shape, dtype, 0, 1)}
    return Case(op, inputs, outputs=["out"], call=Call("_C_ops.binomial"))


@generates("gather_tree", fixtures=3)
def gather_tree(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(3, 3), draw.choice(["int32", "int64"])
    ids = draw.maybe_lod(draw.ints(shape, dtype))
    return Case(op, {"Ids": ids, "Parents": draw.ints(shape, dtype, 0, shape[2] - 1)})


@generates("fused_softmax_mask")
def softmax_mask(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(4, 4), draw.choice(FLOATS)
    mask = draw.floats([shape[0], 1, *shape[2:]], dtype)
    return Case(op, {"X": draw.maybe_lod(draw.floats(shape, dtype)), "Mask": mask})


@generates("swiglu", fixtures=0, paddle3_fixtures=4)
def swiglu(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    if draw.chance():
        inputs = {"x": draw.floats(shape, dtype), "y": draw.floats(shape, dtype)}
    else:
        inputs = {"x": draw.floats([*shape[:-1], 2 * shape[-1]], dtype)}
    return Case(op, inputs, outputs=["out"], call=Call("nn.functional.swiglu"))


@generates("fused_rms_norm_quant", "fused_bias_residual_layernorm", fixtures=0, paddle3_fixtures=4)
def residual_norm(op: str, draw: Draw) -> Case:
    shape = draw.shape(2, 3)
    axis = draw.integer(1, len(shape) - 1)
    row = [int(np.prod(shape[axis:]))]
    inputs = {"x": draw.floats(shape), "norm_weight": draw.floats(row)}
    inputs |= draw.some(
        {"bias": draw.floats(row), "residual": draw.floats(shape), "norm_bias": draw.floats(row)}
    )
    attrs: dict[str, Any] = {"epsilon": draw.choice([1e-3, 0.1]), "begin_norm_axis": axis}
    attrs |= {"quant_scale": -1.0, "quant_round_type": 0}
    attrs |= {"quant_max_bound": 0.0, "quant_min_bound": 0.0}
    if op == "fused_bias_residual_layernorm":
        attrs["residual_alpha"] = draw.choice([1.0, 0.5])
    outputs = ["out", "residual_out"] if "residual" in inputs else ["out"]
    return Case(op, inputs, attrs, outputs, tolerance=1e-4)
