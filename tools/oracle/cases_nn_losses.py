"""Cases for operators/nn: cross-entropy and the other losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from .case import Array, Case, Draw, generates
from .cases_nn import float_type


def probabilities(draw: Draw, shape: list[int], dtype: str) -> Array:
    return draw.floats(shape, dtype, 0.01, 0.99)


@generates("cross_entropy", "cross_entropy2", "softmax_with_cross_entropy", fixtures=5)
def cross_entropy(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(2), float_type(draw)
    attrs: dict[str, Any] = draw.some({"ignore_index": draw.integer(0, 2)})
    if op != "cross_entropy2":
        attrs["soft_label"] = draw.chance(0.3)
    x = probabilities(draw, shape, dtype)
    slot, outputs = "X", ["Y"]
    if op == "softmax_with_cross_entropy":
        slot, outputs = "Logits", ["Loss", "Softmax"]
        attrs |= {"axis": draw.axis(len(shape)), "use_softmax": draw.chance(0.8)}
        if attrs["use_softmax"]:
            x = draw.floats(shape, dtype) * draw.choice([1, 25])
    label = probabilities(draw, shape, dtype)
    if not attrs.get("soft_label"):
        classes, shape[attrs.get("axis", -1)] = shape[attrs.get("axis", -1)], 1
        label = draw.ints(shape, "int64", 0, classes - 1)
    # With the classes on axis 0, Paddle passes on a LoD that no longer fits the rows.
    scores = draw.maybe_lod(x) if attrs.get("axis", -1) % x.ndim else x
    return Case(op, {slot: scores, "Label": label}, attrs, outputs, 5e-5)


@generates("label_smooth")
def label_smooth(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(2), float_type(draw)
    inputs: dict[str, Any] = {"X": draw.maybe_lod(probabilities(draw, shape, dtype))}
    inputs |= draw.some({"PriorDist": probabilities(draw, [1, shape[-1]], dtype)})
    return Case(op, inputs, {"epsilon": draw.number(0, 1)})


@generates("bce_loss", "log_loss")
def binary_cross_entropy(op: str, draw: Draw) -> Case:
    shape = draw.shape() if op == "bce_loss" else [*draw.shape(1, 1), 1]
    x, label = (draw.floats(shape, "float32", 0, 1) for _ in "xy")
    if op == "bce_loss":
        return Case(op, {"X": draw.maybe_lod(x), "Label": label})
    return Case(
        op, {"Predicted": draw.maybe_lod(x), "Labels": label}, {"epsilon": 0.001}, ["Loss"], 1e-4
    )


@generates("sigmoid_cross_entropy_with_logits", fixtures=4, paddle3_fixtures=2)
def sigmoid_cross_entropy(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), float_type(draw)
    label = np.where(draw.ints(shape, low=0, high=4) == 0, -1, draw.floats(shape, dtype, 0, 1))
    label.flat[0] = 1  # If every label is ignored, Paddle's CPU kernel normalises to NaN.
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.floats(shape, dtype, -30, 30))}
    inputs |= {"Label": label.astype(dtype)} | draw.some(
        {"pos_weight": draw.floats(shape, dtype, 0, 3)}
    )
    return Case(op, inputs, draw.some({"ignore_index": -1, "normalize": draw.chance()}))


@generates("huber_loss")
def huber_loss(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), float_type(draw)
    inputs: dict[str, Any] = {
        "X": draw.maybe_lod(draw.floats(shape, dtype)),
        "Y": draw.floats(shape, dtype),
    }
    return Case(op, inputs, {"delta": draw.number(0.1, 2)})


@generates("kldiv_loss", fixtures=5, paddle3_fixtures=2)
def kldiv_loss(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), float_type(draw)
    attrs: dict[str, Any] = {"reduction": draw.choice(["none", "sum", "mean", "batchmean"])}
    if draw.paddle3:
        attrs["log_target"] = draw.chance()
    inputs: dict[str, Any] = {
        "X": draw.maybe_lod(draw.floats(shape, dtype)),
        "Target": draw.floats(shape, dtype, -0.2, 1),
    }
    return Case(op, inputs, attrs, ["Loss"], 1e-4)


@generates("nll_loss", fixtures=5)
def nll_loss(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(*[draw.choice([2, 4])] * 2), float_type(draw)
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.floats(shape, dtype))}
    inputs["Label"] = draw.ints(shape[:1] + shape[2:], "int64", 0, shape[1] - 1)
    inputs |= draw.some({"Weight": probabilities(draw, shape[1:2], dtype)})
    attrs = {"reduction": draw.choice(["none", "sum", "mean"]), "ignore_index": draw.integer(0, 2)}
    return Case(op, inputs, draw.some(attrs), tolerance=1e-4)
