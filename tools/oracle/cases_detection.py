"""Cases for operators/detection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .case import Array, Case, Draw, Results, Tensor, generates

VARIANCES = [0.1, 0.15, 0.2, 0.25]


def float_type(draw: Draw) -> str:
    return draw.choice(["float32", "float32", "float64"])


def boxes(draw: Draw, shape: Sequence[int], dtype: str, extent: float = 1) -> Array:
    corners = draw.floats([*shape, 2], dtype, 0, 0.5 * extent)
    sides = draw.floats([*shape, 2], dtype, 0.1 * extent, 0.6 * extent)
    return np.round(np.concatenate([corners, corners + sides], -1), 2)


def polygons(draw: Draw, shape: Sequence[int], dtype: str, corners: int) -> Array:
    """Star-shaped ones, so some are concave."""
    angles = (np.arange(corners) + draw.floats([*shape, corners], dtype, 0, 0.5)) / corners
    turns = np.exp(2j * np.pi * angles * draw.choice([1, -1]))
    points = draw.floats([*shape, corners], dtype, 1, 3) * turns + draw.floats([*shape, 1])
    return np.asarray(np.round(np.stack([points.real, points.imag], -1), 2), dtype).reshape(
        *shape, -1
    )


def ranks(draw: Draw, shape: Sequence[int], dtype: str) -> Array:
    """Scores from 0 to 1, without ties."""
    order = draw.distinct(shape, "int64")
    return np.asarray(np.round((order - order.min() + 1) / order.size, 5), dtype)


def feature_map(draw: Draw, dtype: str) -> Array:
    side = 2 if draw.small else 7
    return np.zeros([1, 1, draw.integer(1, side), draw.integer(1, side)], dtype)


def lengths(draw: Draw, low: int, high: int) -> list[float]:
    return [draw.number(low, high) for _ in range(draw.integer(1, 2))]


@generates("prior_box", "density_prior_box", fixtures=5)
def priors(op: str, draw: Draw) -> Case:
    dtype = float_type(draw)
    # Only its size matters, but Paddle 3 makes no boxes for an empty batch.
    image = np.zeros([int(draw.paddle3), 3, draw.integer(9, 40), draw.integer(9, 40)], dtype)
    sizes = lengths(draw, 2, 12)
    optional: dict[str, Any] = {"clip": draw.chance(), "offset": draw.number(0, 1)}
    optional |= {"step_w": draw.number(2, 9), "step_h": draw.number(2, 9)}
    attrs: dict[str, Any] = {"variances": VARIANCES}
    if op == "prior_box":
        attrs |= {
            "min_sizes": sizes,
            "aspect_ratios": [draw.choice([1.0, 2.0, 0.5, 3.0]) for _ in "ab"],
        }
        optional |= {"max_sizes": [size + 3 for size in sizes], "flip": draw.chance()}
        optional["min_max_aspect_ratios_order"] = draw.chance()
    else:
        attrs |= {"fixed_sizes": sizes, "fixed_ratios": lengths(draw, 1, 3)}
        attrs["densities"] = [draw.integer(1, 3) for _ in sizes]
        optional["flatten_to_2d"] = draw.chance()
    inputs = {"Input": feature_map(draw, dtype), "Image": image}
    return Case(op, inputs, attrs | draw.some(optional), ["Boxes", "Variances"])


@generates("anchor_generator", fixtures=3)
def anchors(op: str, draw: Draw) -> Case:
    attrs = {"anchor_sizes": lengths(draw, 8, 64), "aspect_ratios": [0.5, draw.number(1, 3)]}
    optional = {"stride": [8.0, draw.choice([8.0, 32.0])], "offset": draw.number(0, 1)}
    inputs = {"Input": feature_map(draw, float_type(draw))}
    stated = attrs | {"variances": VARIANCES} | draw.some(optional)
    return Case(op, inputs, stated, ["Anchors", "Variances"], tolerance=1e-4)


@generates("box_coder", fixtures=6)
def box_coder(op: str, draw: Draw) -> Case:
    dtype, shape, axis = float_type(draw), draw.shape(2, 2), draw.integer(0, 1)
    attrs: dict[str, Any] = draw.some({"box_normalized": draw.chance()})
    if draw.chance(0.4):
        count, target = shape[1], boxes(draw, shape[:1], dtype)
    else:
        count, target = shape[1 - axis], draw.floats([*shape, 4], dtype)
        attrs |= {"code_type": "decode_center_size", "axis": axis}
    inputs = {"PriorBox": draw.maybe_lod(boxes(draw, [count], dtype))}
    inputs["TargetBox"] = draw.maybe_lod(target)
    inputs["TargetBox"].lod = inputs["TargetBox"].lod[-1:]  # Paddle allows only one level.
    if draw.chance(0.4):
        inputs["PriorBoxVar"] = Tensor(draw.floats([count, 4], dtype, 0.1, 1))
    elif dtype == "float32" and draw.chance():  # In decoding float64, Paddle misreads the list.
        attrs["variance"] = VARIANCES
    return Case(op, inputs, attrs, ["OutputBox"], tolerance=1e-4)


@generates("box_clip")
def box_clip(op: str, draw: Draw) -> Case:
    dtype, shape = float_type(draw), draw.shape(1, 2)
    shape[0] += 1
    offsets = draw.choice([[0, shape[0]], [0, 1, shape[0]]])
    info = draw.floats([len(offsets) - 1, 3], dtype, 10, 30) / np.array([1, 1, 16], dtype)
    x = Tensor(boxes(draw, shape, dtype, 40) - 5, [offsets])
    return Case(op, {"Input": x, "ImInfo": info}, outputs=["Output"])


@generates("iou_similarity")
def iou(op: str, draw: Draw) -> Case:
    dtype, extent = float_type(draw), draw.choice([1, 20])
    x, y = (boxes(draw, draw.shape(1, 1), dtype, extent) for _ in "ab")
    return Case(op, {"X": draw.maybe_lod(x), "Y": y}, {"box_normalized": extent == 1})


@generates("yolo_box", fixtures=5)
def yolo_box(op: str, draw: Draw) -> Case:
    images, count, classes = (draw.integer(1, 2 if draw.small else 4) for _ in "abc")
    attrs = {"anchors": [draw.integer(5, 60) for _ in range(2 * count)], "class_num": classes}
    optional = {"conf_thresh": 0.405, "downsample_ratio": 16, "clip_bbox": draw.chance()}
    optional |= {"scale_x_y": 1.2, "iou_aware": draw.chance(), "iou_aware_factor": 0.3}
    stated = attrs | draw.some(optional)
    channels = count * (5 + classes + bool(stated.get("iou_aware")))
    dtype = float_type(draw)
    x = draw.floats([images, channels, *feature_map(draw, dtype).shape[2:]], dtype)
    inputs = {"X": x, "ImgSize": draw.ints([images, 2], "int32", 20, 90)}
    return Case(op, inputs, stated, ["Boxes", "Scores"], tolerance=1e-4)


@generates("roi_align", fixtures=5)
def roi_align(op: str, draw: Draw) -> Case:
    dtype, shape, count = float_type(draw), draw.shape(4, 4), draw.integer(1, 4)
    offsets = draw.offsets(count, shape[0])
    rois = Tensor(boxes(draw, [count], dtype, 9) - 1.003)
    inputs: dict[str, Any] = {"X": draw.floats(shape, dtype), "ROIs": rois}
    if draw.chance():
        inputs["RoisNum"] = np.diff(offsets).astype("int32")
    else:
        rois.lod = [offsets]
    attrs = {"pooled_height": draw.integer(1, 3), "pooled_width": 2, "spatial_scale": 0.5}
    attrs |= {"sampling_ratio": draw.integer(-1, 3), "aligned": draw.chance()}
    return Case(op, inputs, draw.some(attrs), tolerance=1e-4)


def lod_from_counts(results: Results) -> None:
    """These ops gave a LoD until their kernels were rewritten for Paddle 2.4."""
    counts = results.get("NmsRoisNum") or results["RoisNum"]
    for slot in ("Out", "Index"):
        results[slot][0].lod = [[0, *np.cumsum(counts[0].array).tolist()]]


@generates("multiclass_nms", "multiclass_nms2", "multiclass_nms3", "matrix_nms", fixtures=8)
def suppression(op: str, draw: Draw) -> Case:
    dtype, extent = float_type(draw), draw.choice([1, 20])
    images, classes = draw.integer(1, 2), draw.integer(2, 3 if draw.small else 6)
    count = draw.integer(3, 6 if draw.small else 90)
    attrs: dict[str, Any] = {"score_threshold": draw.choice([0.0, 0.31, 0.31, 0.62, 1.0])}
    attrs |= {name: draw.choice([-1, 2, 5, 30]) for name in ("nms_top_k", "keep_top_k")}
    attrs |= draw.some({"background_label": draw.integer(-1, 1), "normalized": extent == 1})
    inputs: dict[str, Any] = {"BBoxes": boxes(draw, [images, count], dtype, extent)}
    inputs["Scores"] = ranks(draw, [images, classes, count], dtype)
    if op == "matrix_nms":
        attrs |= draw.some({"post_threshold": 0.21, "use_gaussian": True, "gaussian_sigma": 1.5})
        return Case(op, inputs, attrs, ["Out", "Index", "RoisNum"], amend=lod_from_counts)

    attrs |= draw.some({"nms_threshold": draw.choice([0.1234, 0.4321, 0.7123]), "nms_eta": 0.9})
    if draw.chance(0.3):
        offsets = draw.offsets(count, images)
        inputs["BBoxes"] = Tensor(boxes(draw, [count, classes], dtype, extent), [offsets])
        inputs["Scores"] = draw.floats([count, classes], dtype, 0, 1) + np.array(0.005, dtype)
        if op == "multiclass_nms3" and draw.chance():
            inputs["BBoxes"].lod, inputs["RoisNum"] = ([], np.diff(offsets).astype("int32"))
    elif draw.chance(0.2):
        inputs["BBoxes"] = polygons(draw, [images, count], dtype, 4)
    if op == "multiclass_nms3":
        return Case(op, inputs, attrs, ["Out", "Index", "NmsRoisNum"], amend=lod_from_counts)
    return Case(op, inputs, attrs, ["Out"] if op == "multiclass_nms" else ["Out", "Index"])


@generates("nms", fixtures=3)
def nms(op: str, draw: Draw) -> Case:
    inputs = {"Boxes": boxes(draw, [draw.integer(2, 9 if draw.small else 200)], float_type(draw))}
    attrs = {"iou_threshold": draw.choice([0.1234, 0.4321, 0.7123])}
    return Case(op, inputs, attrs, ["KeepBoxesIdxs"])
