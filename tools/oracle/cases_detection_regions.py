"""Cases for the ops of two-stage detectors, and for deformable convolution."""

from __future__ import annotations

from typing import Any

import numpy as np

from .case import Array, Case, Draw, Results, Tensor, generates
from .cases_detection import boxes, float_type, polygons, ranks


def offsets_of(counts: Array) -> list[int]:
    return [0, *np.cumsum(counts).tolist()]


def image_info(draw: Draw, images: int, dtype: str) -> Array:
    """Height, width and scale."""
    return np.asarray(draw.ints([images, 3], low=12, high=40) / [1, 1, 16], dtype)


def lod_from_counts(results: Results) -> None:
    """generate_proposals_v2 gave a LoD until its kernel was rewritten for Paddle 2.4."""
    for slot in ("RpnRois", "RpnRoiProbs"):
        results[slot][0].lod = [offsets_of(results["RpnRoisNum"][0].array)]


@generates("generate_proposals", "generate_proposals_v2", fixtures=6)
def proposals(op: str, draw: Draw) -> Case:
    dtype, images = float_type(draw), draw.integer(1, 2)
    count, rows, columns = (draw.integer(1, 2 if draw.small else 6) for _ in "abc")
    shape = draw.choice([[rows, columns, count], [rows * columns * count]])
    inputs = {
        "Scores": ranks(draw, [images, count, rows, columns], dtype),
        "BboxDeltas": draw.floats([images, count * 4, rows, columns], dtype, -1, 1),
        "Anchors": boxes(draw, shape, dtype, 30),
        "Variances": draw.floats([*shape, 4], dtype, 0.1, draw.choice([1, 1, 6])),
    }
    attrs: dict[str, Any] = {
        "pre_nms_topN": draw.choice([-1, 3, 40]),
        "post_nms_topN": draw.choice([0, 2, 20]),
        "nms_thresh": draw.choice([0.0, 0.1234, 0.4321, 0.7123]),
        "min_size": draw.choice([0.0, 0.0, 5.123, 99.0]),
        "eta": draw.choice([1.0, 0.9]),
    }
    if attrs["nms_thresh"] == 0:
        attrs["pre_nms_topN"] = 0  # Paddle leaves the best few in no order.
    info = image_info(draw, images, dtype)
    if op == "generate_proposals":
        inputs["ImInfo"] = info
    else:
        inputs["ImShape"] = info[:, :2]
        attrs |= draw.some({"pixel_offset": False})
    outputs = ["RpnRois", "RpnRoiProbs", "RpnRoisNum"]
    return Case(op, inputs, attrs, outputs, 1e-4, lod_from_counts if "v2" in op else None)


@generates("distribute_fpn_proposals", fixtures=5)
def distribute(op: str, draw: Draw) -> Case:
    counts = draw.ints([draw.integer(1, 3)], "int32", 1, 3 if draw.small else 40)
    rois = Tensor(np.round(boxes(draw, [counts.sum()], float_type(draw), 40)))
    inputs: dict[str, Any] = {"FpnRois": rois}
    levels = draw.integer(1, 4)
    outputs = ["MultiFpnRois"] * levels + ["RestoreIndex"]
    if draw.chance():
        inputs["RoisNum"] = counts
        outputs += ["MultiLevelRoIsNum"] * levels
    else:
        rois.lod = [offsets_of(counts)]
    attrs = {"min_level": 2, "max_level": 1 + levels, "refer_level": draw.integer(2, 4)}
    attrs |= {"refer_scale": draw.integer(6, 16)} | draw.some({"pixel_offset": False})
    return Case(op, inputs, attrs, outputs)


@generates("collect_fpn_proposals", fixtures=5)
def collect(op: str, draw: Draw) -> Case:
    dtype, images, counted = float_type(draw), draw.integer(1, 3), draw.chance()
    inputs: dict[str, list[Any]] = {"MultiLevelRois": [], "MultiLevelScores": []}
    for level in range(draw.integer(1, 3)):
        counts = draw.ints([images], "int32", 1, 2 if draw.small else 30)
        lod = [] if counted else [offsets_of(counts)]
        scores = np.round(draw.floats([counts.sum(), 1], dtype, 0, 1), 1)  # With ties.
        if level == 0:
            scores[offsets_of(counts)[:-1]] = 2  # Paddle loses count at an image with no regions.
        inputs["MultiLevelRois"].append(Tensor(boxes(draw, [counts.sum()], dtype), lod))
        inputs["MultiLevelScores"].append(Tensor(scores, lod))
        if counted:
            inputs.setdefault("MultiLevelRoIsNum", []).append(counts)
    attrs = {"post_nms_topN": images + draw.choice([0, 2, 30])}
    return Case(op, inputs, attrs, ["FpnRois", "RoisNum"][: 1 + counted])


def regions(draw: Draw, images: int, dtype: str) -> Tensor:
    """Some reach outside a small map."""
    count = draw.integer(1, 2 if draw.small else 6)
    return Tensor(boxes(draw, [count], dtype, 12) - 2, [draw.offsets(count, images)])


def feature_maps(draw: Draw, channels: int, dtype: str) -> Array:
    sides = [draw.integer(2, 3 if draw.small else 12) for _ in "ab"]
    return draw.floats([draw.integer(1, 2), channels, *sides], dtype)


@generates("roi_pool", "psroi_pool", fixtures=5)
def pooling(op: str, draw: Draw) -> Case:
    dtype, (channels, height, width) = float_type(draw), (draw.integer(1, 3) for _ in "abc")
    attrs: dict[str, Any] = {"pooled_height": height, "pooled_width": width}
    attrs |= draw.some({"spatial_scale": draw.choice([0.5, 0.25, 0.7])})
    if op == "psroi_pool":
        attrs["output_channels"] = channels = max(channels, 2)  # Paddle refuses 1.
        channels *= height * width
    x = feature_maps(draw, channels, dtype)
    inputs: dict[str, Any] = {"X": x, "ROIs": regions(draw, len(x), dtype)}
    if draw.chance():
        inputs["RoisNum"] = np.diff(inputs["ROIs"].lod.pop()).astype("int32")
    return Case(op, inputs, attrs, ["Out", "Argmax"] if op == "roi_pool" else ["Out"])


@generates("deformable_psroi_pooling", fixtures=4)
def deformable_pooling(op: str, draw: Draw) -> Case:
    dtype, classes = float_type(draw), draw.integer(1, 2)
    groups, parts, bins = ([draw.integer(1, 2 if draw.small else 3) for _ in "ab"] for _ in "abc")
    outputs = classes * draw.integer(1, 2)
    x = feature_maps(draw, outputs * groups[0] * groups[1], dtype)
    rois = regions(draw, len(x), dtype)
    shifts = draw.floats([len(rois.array), 2 * classes, *parts], dtype)
    parts = [min(part, count) for part, count in zip(parts, bins, strict=True)]
    shifts = shifts[:, :, : parts[0], : parts[1]]
    attrs = {"no_trans": draw.chance(0.3), "spatial_scale": 0.43, "output_dim": outputs}
    attrs |= {"pooled_height": bins[0], "pooled_width": bins[1], "trans_std": 0.1}
    grids = {"group_size": groups, "part_size": parts, "sample_per_part": draw.integer(1, 3)}
    inputs: dict[str, Any] = {"Input": x, "ROIs": rois, "Trans": shifts}
    return Case(op, inputs, attrs | grids, ["Output", "TopCount"], tolerance=1e-4)


@generates("box_decoder_and_assign", fixtures=4)
def decode_and_assign(op: str, draw: Draw) -> Case:
    dtype, (count, classes) = float_type(draw), draw.shape(2, 2)
    lod = draw.choice([[], [draw.offsets(count)]])
    inputs: dict[str, Any] = {
        "PriorBox": Tensor(boxes(draw, [count], dtype, 20), lod),
        "PriorBoxVar": draw.floats([4], dtype, 0.1, 1),
        "TargetBox": Tensor(draw.floats([count, classes * 4], dtype), lod),
        "BoxScore": np.round(draw.floats([count, classes], dtype, 0, 1), 1),
    }
    attrs = draw.some({"box_clip": 0.5})
    return Case(op, inputs, attrs, ["DecodeBox", "OutputAssignBox"], tolerance=1e-4)


@generates("retinanet_detection_output", fixtures=5)
def retinanet(op: str, draw: Draw) -> Case:
    dtype, images, classes = float_type(draw), draw.integer(1, 2), draw.integer(1, 3)
    counts = [draw.integer(1, 3 if draw.small else 40) for _ in range(draw.integer(1, 3))]
    inputs: dict[str, Any] = {
        "BBoxes": [draw.floats([images, count, 4], dtype, -0.5, 0.5) for count in counts],
        "Scores": [draw.floats([images, count, classes], dtype, 0.01, 1) for count in counts],
        "Anchors": [boxes(draw, [count], dtype, 30) for count in counts],
        "ImInfo": image_info(draw, images, dtype),
    }
    attrs = {"score_threshold": 0.305, "nms_threshold": draw.choice([0.1234, 0.4321, 0.7123])}
    attrs |= {"nms_top_k": draw.choice([-1, 2, 30]), "keep_top_k": draw.choice([3, 50])}
    return Case(op, inputs, attrs | {"nms_eta": draw.choice([1.0, 0.9])}, tolerance=1e-4)


@generates("locality_aware_nms", fixtures=5)
def locality_aware(op: str, draw: Draw) -> Case:
    dtype, extent = float_type(draw), draw.choice([1, 20])
    shape = [draw.integer(1, 2), draw.integer(3, 6 if draw.small else 60)]
    shapes = polygons(draw, shape, dtype, 4) if draw.chance() else boxes(draw, shape, dtype, extent)
    inputs = {"BBoxes": shapes, "Scores": ranks(draw, [shape[0], 1, shape[1]], dtype)}
    attrs: dict[str, Any] = {"score_threshold": draw.choice([0.0, 0.31, 0.31, 99.0])}
    attrs |= {name: draw.choice([-1, 2, 30]) for name in ("nms_top_k", "keep_top_k")}
    attrs |= draw.some({"nms_threshold": draw.choice([0.1234, 0.4321]), "normalized": extent == 1})
    return Case(op, inputs, attrs, tolerance=1e-4)


@generates("polygon_box_transform")
def polygon_transform(op: str, draw: Draw) -> Case:
    x = feature_maps(draw, 2 * draw.integer(1, 2), float_type(draw))
    return Case(op, {"Input": x}, outputs=["Output"])


@generates("deformable_conv", "deformable_conv_v1", fixtures=5)
def deformable_conv(op: str, draw: Draw) -> Case:
    dtype, images, most = float_type(draw), draw.integer(1, 2), 2 if draw.small else 3
    groups, offset_groups = draw.integer(1, most), draw.integer(1, most)
    channels = int(np.lcm(groups, offset_groups)) * draw.integer(1, 1 if draw.small else 11)
    taps, strides, dilations = (draw.ints([2], low=1, high=most) for _ in "abc")
    paddings, spare = draw.ints([2], low=0, high=1), draw.ints([2], low=0, high=most**2 - 3)
    sides = (taps - 1) * dilations + 1 + spare
    planes = [images, offset_groups * taps.prod(), *((spare + 2 * paddings) // strides + 1)]
    outputs = int(np.lcm(groups, offset_groups)) * draw.integer(1, 2 if draw.small else 12)
    inputs = {
        "Input": draw.floats([images, channels, *sides], dtype),
        "Offset": draw.floats([images, 2 * planes[1], *planes[2:]], dtype),
        "Filter": draw.floats([outputs, channels // groups, *taps], dtype),
    }
    if op == "deformable_conv":
        inputs["Mask"] = draw.floats(planes, dtype, 0, 1)
    attrs = {"strides": strides.tolist(), "paddings": paddings.tolist(), "groups": groups}
    attrs |= {"dilations": dilations.tolist(), "deformable_groups": offset_groups, "im2col_step": 1}
    return Case(op, inputs, attrs, ["Output"], tolerance=1e-4)
