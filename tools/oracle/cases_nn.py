"""Cases for operators/nn: products, normalisation and the ops that work along channels."""

from __future__ import annotations

import math
from typing import Any

from .case import Case, Draw, generates


def float_type(draw: Draw) -> str:
    return "float64" if draw.chance(0.2) else "float32"


def size(draw: Draw) -> int:
    return draw.integer(1, 3 if draw.small else draw.choice([4, 30]))


def several(draw: Draw, count: int, low: int, high: int) -> list[int]:
    return [draw.integer(low, high) for _ in range(count)]


@generates("mul", "fc")
def flattened_product(op: str, draw: Draw) -> Case:
    dtype = float_type(draw)
    rows, depth = draw.shape(1, 2), draw.shape(1, 2)
    x = draw.maybe_lod(draw.floats(rows + depth, dtype))
    if op == "mul":
        y = draw.floats(depth + draw.shape(1, 2), dtype)
        attrs = {"x_num_col_dims": len(rows), "y_num_col_dims": len(depth)}
        return Case(op, {"X": x, "Y": y}, attrs, tolerance=1e-4)
    weights = draw.floats([math.prod(depth), size(draw)], dtype)
    inputs: dict[str, Any] = {"Input": x, "W": weights}
    activation = ""
    if draw.chance(0.8):
        inputs["Bias"] = draw.floats(weights.shape[1:], dtype)
        activation = draw.choice(["", "relu"])
    return Case(
        op, inputs, {"in_num_col_dims": len(rows), "activation_type": activation}, tolerance=1e-4
    )


@generates("matmul", "matmul_v2", fixtures=8)
def matmul(op: str, draw: Draw) -> Case:
    dtype = "int64" if op == "matmul_v2" and draw.chance(0.1) else float_type(draw)
    batch = [draw.integer(1, 3) for _ in range(draw.integer(0, 3))]
    depth = size(draw)
    inputs: dict[str, Any] = {}
    attrs: dict[str, Any] = {"alpha": draw.choice([1.0, -0.5])} if op == "matmul" else {}
    for slot in "XY":
        transposed = draw.chance()
        if op == "matmul":
            own = batch if draw.chance(0.7) else []
        else:
            own = [dim if draw.chance(0.7) else 1 for dim in batch[draw.integer(0, 1) :]]
        matrix = [size(draw), depth] if (slot == "X") != transposed else [depth, size(draw)]
        shape = own + matrix
        if draw.chance(0.2):
            shape, transposed = [depth], transposed and op == "matmul_v2"
        values = draw.values(shape, dtype)
        inputs[slot] = draw.maybe_lod(values) if op == "matmul_v2" else values
        attrs[f"transpose_{slot}" if op == "matmul" else f"trans_{slot.lower()}"] = transposed
    return Case(op, inputs, attrs, tolerance=1e-4)


@generates("bmm", "dot")
def paired_product(op: str, draw: Draw) -> Case:
    dtype = float_type(draw)
    x = y = draw.shape(1, 2)
    if op == "bmm":
        x = [size(draw) for _ in range(3)]
        y = [x[0], x[2], size(draw)]
    return Case(op, {"X": draw.floats(x, dtype), "Y": draw.floats(y, dtype)}, tolerance=1e-4)


@generates("softmax", "log_softmax", fixtures=3)
def softmax(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(0), float_type(draw), -9, 9)
    return Case(op, {"X": draw.maybe_lod(x)}, draw.some({"axis": draw.axis(max(x.ndim, 1))}))


@generates("batch_norm", "instance_norm", "group_norm", "layer_norm", fixtures=4)
def norm(op: str, draw: Draw) -> Case:
    dtype = float_type(draw)
    shape = [dim + 1 for dim in draw.shape(3 if op == "instance_norm" else 2)]
    layout = draw.choice(["NCHW", "NHWC"]) if op in ("batch_norm", "group_norm") else "NCHW"
    channels = shape[1 if layout == "NCHW" else -1]
    attrs: dict[str, Any] = draw.some({"epsilon": 0.001})
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.floats(shape, dtype))}
    if op == "layer_norm":
        attrs["begin_norm_axis"] = draw.integer(1, len(shape) - 1)
        channels = math.prod(shape[attrs["begin_norm_axis"] :])
    elif op == "group_norm":
        groups = draw.choice([each for each in range(1, channels + 1) if channels % each == 0])
        attrs |= {"groups": groups, "data_layout": layout}
    elif op == "batch_norm":
        inputs["Mean"] = draw.floats([channels], dtype)
        inputs["Variance"] = draw.floats([channels], dtype, 0.1, 2)
        attrs |= {"data_layout": layout, "is_test": draw.chance(0.8)}
        attrs |= {name: draw.chance(0.3) for name in ("use_global_stats", "trainable_statistics")}
    affine = {slot: draw.floats([channels], dtype) for slot in ("Scale", "Bias")}
    inputs |= affine if op == "batch_norm" else draw.some(affine)  # Paddle misreads one alone.
    return Case(op, inputs, attrs, ["Y"], tolerance=2e-3 if "epsilon" not in attrs else 2e-4)


@generates("data_norm", fixtures=3)
def data_norm(op: str, draw: Draw) -> Case:
    slot_dim = draw.integer(1, 3)
    columns = slot_dim * draw.integer(1, 3)
    x = draw.floats([size(draw), columns])
    inputs = {"X": x * (draw.ints(x.shape, "int32", 0, 1) > 0), "BatchSum": draw.floats([columns])}
    inputs |= {slot: draw.floats([columns], low=1) for slot in ("BatchSize", "BatchSquareSum")}
    attrs: dict[str, Any] = draw.some({"slot_dim": slot_dim})
    if draw.chance():
        inputs |= {slot: draw.floats([columns]) for slot in ("scale_w", "bias")}
        attrs["enable_scale_and_shift"] = True
    return Case(op, inputs, attrs, ["Y"])


@generates("affine_channel")
def affine_channel(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(*[draw.choice([2, 4])] * 2), float_type(draw))
    layout = draw.choice(["NCHW", "NHWC", "AnyLayout"])
    channels = x.shape[1 if layout == "NCHW" else -1]
    inputs = {slot: draw.floats([channels], x.dtype.name) for slot in ("Scale", "Bias")}
    return Case(op, {"X": draw.maybe_lod(x), **inputs}, {"data_layout": layout})


@generates("prelu", fixtures=5)
def prelu(op: str, draw: Draw) -> Case:
    mode, layout = (draw.choice(["all", "channel", "element"]), draw.choice(["NCHW", "NHWC"]))
    x = draw.floats(draw.shape(0 if mode == "all" else 2), float_type(draw))
    shape = [1]
    if mode != "all":
        shape = [1, *x.shape[1:]] if mode == "element" else [x.shape[1 if layout == "NCHW" else -1]]
    inputs: dict[str, Any] = {"X": draw.maybe_lod(x), "Alpha": draw.floats(shape, x.dtype.name)}
    return Case(op, inputs, {"mode": mode, "data_format": layout})


@generates("maxout")
def maxout(op: str, draw: Draw) -> Case:
    shape, axis, groups = draw.shape(4), draw.choice([1, 3, -1]), draw.integer(2, 3)
    shape[axis] *= groups
    return Case(op, {"X": draw.floats(shape, float_type(draw))}, {"groups": groups, "axis": axis})


@generates("lrn")
def lrn(op: str, draw: Draw) -> Case:
    attrs = {
        "n": draw.choice([1, 3, 5]),
        "k": draw.number(0.5, 2),
        "alpha": draw.number(0, 1),
        "beta": draw.number(0.1, 1),
        "data_format": draw.choice(["NCHW", "NHWC"]),
    }
    return Case(op, {"X": draw.floats(draw.shape(4))}, draw.some(attrs), tolerance=1e-4)


@generates("dropout", fixtures=3)
def dropout(op: str, draw: Draw) -> Case:
    attrs = {
        "dropout_prob": draw.number(0, 1),
        "dropout_implementation": draw.choice(["downgrade_in_infer", "upscale_in_train"]),
    }
    x = draw.floats(draw.shape(0), float_type(draw))
    return Case(op, {"X": draw.maybe_lod(x)}, {"is_test": True} | draw.some(attrs))


@generates("rrelu", fixtures=0, paddle3_fixtures=2)
def rrelu(op: str, draw: Draw) -> Case:
    attrs = {"lower": draw.number(0, 0.4), "upper": draw.number(0.5, 0.9), "is_test": True}
    return Case(op, {"X": draw.floats(draw.shape(0), float_type(draw))}, attrs)


@generates("bilinear_tensor_product")
def bilinear(op: str, draw: Draw) -> Case:
    dtype = float_type(draw)
    rows, m, n, outputs = (size(draw) for _ in range(4))
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.floats([rows, m], dtype))}
    inputs |= {"Y": draw.floats([rows, n], dtype), "Weight": draw.floats([outputs, m, n], dtype)}
    return Case(op, inputs | draw.some({"Bias": draw.floats([1, outputs], dtype)}), tolerance=2e-4)


@generates("spectral_norm", fixtures=3)
def spectral_norm(op: str, draw: Draw) -> Case:
    shape, dtype, axis = draw.shape(2), float_type(draw), draw.integer(0, 1)
    weight = draw.floats(shape, dtype, 0.1, 2)
    u, v = (draw.floats([n], dtype, 0.1, 1) for n in (shape[axis], weight.size // shape[axis]))
    attrs = {"dim": axis} | draw.some({"power_iters": draw.integer(0, 3), "eps": 0.01})
    return Case(op, {"Weight": draw.maybe_lod(weight), "U": u, "V": v}, attrs, tolerance=1e-4)
