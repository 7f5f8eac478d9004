"""Cases for the ops of operators/tensor that reshape, join, slice, repeat and pad."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .case import Call, Case, Draw, Results, Tensor, generates

DTYPES = ["float32", "float32", "float64", "int32", "int64"]
INT_MAX = 2**31 - 1


def tensor(draw: Draw, shape: Sequence[int], dtypes: Sequence[str] = DTYPES) -> Tensor:
    return draw.maybe_lod(draw.values(shape, draw.choice(dtypes)))


def lod_rule(source: Tensor | None) -> Callable[[Results], None]:
    """Paddle's executor hands on LoDs that no longer fit the rows, and its kernels lose some.

    In oar a result has the LoD of `source` if it has as many rows, and otherwise none.
    """

    def amend(results: Results) -> None:
        for result in (each for slot in results.values() for each in slot):
            keeps = source is not None and source.array.shape[:1] == result.array.shape[:1]
            result.lod = source.lod if source is not None and keeps else []

    return amend


def exact(
    op: str,
    inputs: dict[str, Any],
    attrs: dict[str, Any],
    lod_from: Tensor | None = None,
    outputs: Sequence[str] = ("Out",),
) -> Case:
    return Case(op, inputs, attrs, outputs, tolerance=0, amend=lod_rule(lod_from))


def give(
    draw: Draw, case: Case, attr: str, values: Sequence[int], whole: str = "", each: str = ""
) -> Case:
    """Gives integers to `case` as an attribute, as the tensor `whole` or as the list `each`."""
    slot = draw.choice(["", "", whole, each]) if values else ""
    case.attrs = {**case.attrs, attr: [-1] * len(values) if slot else list(values)}
    if slot and slot == whole:
        case.inputs = {**case.inputs, slot: np.array(values, "int32")}
    elif slot:
        case.inputs = {**case.inputs, slot: [np.array([value], "int32") for value in values]}
    return case


def some_axes(draw: Draw, rank: int) -> list[int]:
    return sorted(int(axis) for axis in draw.rng.permutation(rank)[: draw.integer(1, rank)])


def from_either_end(draw: Draw, axes: Sequence[int], rank: int) -> list[int]:
    return [axis - rank * draw.chance(0.3) for axis in axes]


@generates("assign", "share_data", "shape", "size", "is_empty")
def whole(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(0))
    slot = "Input" if op in ("shape", "size") else "X"
    return exact(op, {slot: x}, {}, x if op in ("assign", "share_data") else None)


@generates("reshape", "reshape2", fixtures=4)
def reshape(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(0))
    shape = [int(dim) for dim in draw.rng.permutation(np.array(x.array.shape, "int64"))]
    shape.insert(draw.integer(0, len(shape)), 1)
    shape = [0 if x.array.shape[i : i + 1] == (dim,) else dim for i, dim in enumerate(shape)]
    if draw.chance():
        shape[draw.axis(len(shape))] = -1
    case = give(draw, exact(op, {"X": x}, {}, x), "shape", shape, "Shape", "ShapeTensor")
    if "Shape" in case.inputs:
        case.attrs = {}
    return case


@generates("squeeze2", fixtures=4)
def squeeze(op: str, draw: Draw) -> Case:
    shape = [1 if draw.chance() else dim for dim in draw.shape()]
    axes = from_either_end(draw, some_axes(draw, len(shape)), len(shape))
    for axis in axes if draw.small else []:  # Fixtures also check the rank found before a run.
        shape[axis] = 1
    x = tensor(draw, shape)
    return exact(op, {"X": x}, draw.some({"axes": axes}), x)


@generates("unsqueeze2", fixtures=4)
def unsqueeze(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(0, 3))
    axes = [draw.axis(x.array.ndim + i + 1) for i in range(draw.integer(1, 3))]
    case = give(draw, exact(op, {"X": x}, {}, x), "axes", axes, "AxesTensor", "AxesTensorList")
    if len(case.inputs) > 1:
        case.attrs = {}
    return case


@generates("flatten2", "flatten_contiguous_range")
def flatten(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    rank = x.array.ndim
    if op == "flatten2":
        return exact(op, {"X": x}, {"axis": draw.integer(0, rank)}, x)
    start, stop = from_either_end(draw, sorted(draw.integer(0, rank - 1) for _ in "ab"), rank)
    return exact(op, {"X": x}, {"start_axis": start, "stop_axis": stop}, x)


@generates("transpose2", fixtures=4)
def transpose(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(1, 5), [*DTYPES, "bool", "complex128"])
    order = [int(axis) for axis in draw.rng.permutation(x.array.ndim)]
    return exact(op, {"X": x}, {"axis": from_either_end(draw, order, len(order))})


@generates("pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "shuffle_channel", fixtures=3)
def shuffle(op: str, draw: Draw) -> Case:
    factor = draw.integer(2, 2 if draw.small else 3)
    name, channels, side = {
        "pixel_shuffle": ("upscale_factor", factor**2, 1),
        "pixel_unshuffle": ("downscale_factor", 1, factor),
        "channel_shuffle": ("groups", factor, 1),
        "shuffle_channel": ("group", factor, 1),
    }[op]
    n, c, h, w = draw.shape(4, 4)
    # Paddle's shuffle_channel moves only half of each float64 plane.
    dtype = "float32" if op == "shuffle_channel" or draw.chance() else "float64"
    x = draw.floats([n, c * channels, h * side, w * side], dtype)
    attrs: dict[str, Any] = {name: factor}
    if op != "shuffle_channel" and draw.chance():
        x, attrs["data_format"] = x.transpose(0, 2, 3, 1).copy(), "NHWC"
    return exact(op, {"X": x}, attrs)


@generates("flip", "reverse", "roll", fixtures=3)
def turn(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    axes = from_either_end(draw, some_axes(draw, x.array.ndim), x.array.ndim)
    if op != "roll":
        return exact(op, {"X": x}, {"axis": axes}, x)
    axes = draw.choice([axes, axes, [], axes + axes[:1]])
    shifts = [draw.integer(-9, 9) for _ in range(max(len(axes), 1))]
    return give(draw, exact(op, {"X": x}, {"axis": axes}, x), "shifts", shifts, "ShiftsTensor")


@generates("concat", fixtures=6)
def concat(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice([*DTYPES, "bool", "uint8"])
    axis, with_lod = draw.axis(len(shape)), draw.chance()
    parts = []
    for _ in range(draw.integer(1, 4)):
        shape[axis] = draw.integer(1, 3 if draw.small else 40)
        parts.append(Tensor(draw.values(shape, dtype), [draw.offsets(shape[0])] * with_lod))
    if draw.chance(0.7):
        return Case(op, {"X": parts}, {"axis": axis}, tolerance=0)
    return Case(op, {"X": parts, "AxisTensor": np.array([axis], "int32")}, tolerance=0)


@generates("stack", fixtures=3)
def stack(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(0, 3), draw.choice(DTYPES)
    parts = [tensor(draw, shape, [dtype]) for _ in range(draw.integer(1, 4))]
    axis = draw.axis(len(shape) + 1)
    return exact(
        op, {"X": parts}, {"axis": axis}, parts[0] if axis % (len(shape) + 1) else None, ["Y"]
    )


@generates("split", fixtures=5)
def split(op: str, draw: Draw) -> Case:
    shape, count, equal = draw.shape(), draw.integer(2, 3), draw.chance(0.3)
    axis = draw.integer(0, len(shape) - 1)  # Paddle's kernel mishandles a negative one.
    sizes = [
        shape[axis] if equal else draw.integer(1, 3 if draw.small else 40) for _ in range(count)
    ]
    shape[axis] = sum(sizes)
    x = tensor(draw, shape)
    case = exact(op, {"X": x}, {"axis": axis, "num": count * equal}, x, ["Out"] * count)
    if draw.chance(0.3):
        case.inputs = {"X": x, "AxisTensor": np.array([axis], "int32")}
    if draw.chance():
        sizes[draw.axis(count)] = -1
    return case if equal else give(draw, case, "sections", sizes, each="SectionsTensorList")


@generates("unstack", "unbind")
def unbind(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    axis = draw.axis(x.array.ndim)
    count = x.array.shape[axis]
    attrs = {"axis": axis} | ({"num": count} if op == "unstack" else {})
    slot = "Y" if op == "unstack" else "Out"
    return exact(op, {"X": x}, attrs, x if axis % x.array.ndim else None, [slot] * count)


def subscripts(draw: Draw, shape: Sequence[int], steps: Sequence[int]) -> dict[str, list[int]]:
    """Slices that are not empty, with "shape" as NumPy would give it."""
    drawn: dict[str, list[int]] = {name: [] for name in ("starts", "ends", "steps", "decrease")}
    drawn["axes"] = some_axes(draw, len(shape))
    counts = list(shape)
    for axis in drawn["axes"]:
        dim, step = shape[axis], draw.choice(steps)
        first, last = sorted((draw.integer(0, dim - 1) for _ in "ab"), reverse=step < 0)
        end = last + (1 if step > 0 else -1)
        counts[axis] = len(range(first, end, step))
        if counts[axis] == 1 and draw.chance():
            drawn["decrease"].append(axis)
        if draw.chance(0.4):  # An end of -1 means none, going backwards.
            end = INT_MAX if end == dim else end - dim if end >= 0 else end
        if draw.paddle3 and step < 0 and last == 0:  # There it is the last position.
            end = -dim - 1
        drawn["starts"].append(first - dim * draw.chance(0.3))
        drawn["ends"].append(end)
        drawn["steps"].append(step)
    return drawn | {"shape": [n for i, n in enumerate(counts) if i not in drawn["decrease"]]}


@generates("slice", "strided_slice", fixtures=8)
def subscript(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    drawn = subscripts(draw, x.array.shape, [1] if op == "slice" else [1, 2, 3, -1, -2])
    axes = drawn["axes"]
    attrs = {"axes": axes, "decrease_axis": drawn["decrease"], "infer_flags": [1] * len(axes)}
    case = exact(op, {"Input": x}, attrs, None if 0 in axes and op == "slice" else x)
    give(draw, case, "starts", drawn["starts"], "StartsTensor", "StartsTensorList")
    give(draw, case, "ends", drawn["ends"], "EndsTensor", "EndsTensorList")
    if op == "strided_slice":
        give(draw, case, "strides", drawn["steps"], "StridesTensor", "StridesTensorList")
    if len(case.inputs) > 1:
        case.attrs = {**case.attrs, "infer_flags": [-1] * len(axes)}
    return case


@generates("set_value", fixtures=8)
def set_value(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape())
    drawn = subscripts(draw, x.array.shape, [1, 1, 2, -1, -2])
    number = {"int32": 2, "int64": 3, "float32": 5, "float64": 6}[x.array.dtype.name]
    attrs: dict[str, Any] = {"axes": drawn["axes"], "decrease_axes": drawn["decrease"]}
    shape = drawn["shape"]
    if draw.chance(0.3):
        axis = draw.integer(0, x.array.ndim)
        attrs["none_axes"] = [axis]
        shape.insert(axis - sum(each < axis for each in drawn["decrease"]), 1)
    shape = [dim if draw.chance(0.7) else 1 for dim in shape[draw.integer(0, len(shape)) :]] or [1]
    value = draw.values(shape, x.array.dtype.name)
    inputs: dict[str, Any] = {"Input": x}
    if draw.chance():
        inputs["ValueTensor"] = value
    else:
        attrs |= {"shape": shape, "values": value.ravel().tolist()}
    case = exact(op, inputs, attrs | {"dtype": number}, x)
    for name in ("starts", "ends", "steps"):
        give(draw, case, name, drawn[name], each=f"{name.title()}TensorList")
    return case


@generates("crop", "crop_tensor", fixtures=3)
def crop(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape())
    offsets = [draw.integer(0, dim - 1) for dim in x.shape]
    shape = [draw.integer(1, dim - offset) for dim, offset in zip(x.shape, offsets, strict=True)]
    if op == "crop_tensor":
        shape = [-1 if draw.chance(0.2) else dim for dim in shape]
        case = give(draw, exact(op, {"X": x}, {}), "shape", shape, "Shape", "ShapeTensor")
        return give(draw, case, "offsets", offsets, "Offsets", "OffsetsTensor")
    if draw.chance():
        return exact(op, {"X": x, "Y": draw.floats(shape)}, {"offsets": offsets})
    return exact(op, {"X": x, "Offsets": np.array(offsets, "int32")}, {"shape": shape})


@generates("tile", "expand", fixtures=3)
def tile(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(0 if op == "tile" else 1, 3))
    times = [
        draw.integer(1, 3) for _ in range(draw.integer(1, 4) if op == "tile" else x.array.ndim)
    ]
    name = "repeat" if op == "tile" else "expand"
    case = exact(op, {"X": x}, {}, x)
    return give(draw, case, f"{name}_times", times, f"{name.title()}Times", f"{name}_times_tensor")


@generates("expand_v2", "expand_as_v2", fixtures=3)
def broadcast(op: str, draw: Draw) -> Case:
    shape = draw.shape()
    own = [dim if draw.chance() else 1 for dim in shape[draw.integer(0, len(shape)) :]]
    x = tensor(draw, own)
    if op == "expand_as_v2":
        y = {"Y": draw.values(shape, x.array.dtype.name)} if draw.chance() else {}
        return exact(op, {"X": x, **y}, {"target_shape": shape}, x)
    if own and own[-1] == shape[-1]:
        shape[-1] = -1
    return give(draw, exact(op, {"X": x}, {}, x), "shape", shape, "Shape", "expand_shapes_tensor")


@generates("meshgrid")
def meshgrid(op: str, draw: Draw) -> Case:
    dtype = draw.choice(DTYPES)
    vectors = [draw.values([dim], dtype) for dim in draw.shape(2, 3)]
    return exact(op, {"X": vectors}, {}, outputs=["Out"] * len(vectors))


@generates("pad")
def pad(op: str, draw: Draw) -> Case:
    x = tensor(draw, draw.shape(1, 3))
    paddings = [draw.integer(0, 2) for _ in range(2 * x.array.ndim)]
    return exact(op, {"X": x}, {"paddings": paddings, "pad_value": draw.integer(-9, 9) / 4}, x)


@generates("pad3d", fixtures=8)
def pad_volumes(op: str, draw: Draw) -> Case:
    mode = draw.choice(["constant", "reflect", "replicate", "circular"])
    layout = draw.choice(["NCDHW", "NDHWC"])
    shape = draw.shape(5, 5)
    if draw.small:
        shape = [1, *(min(dim, 2) for dim in shape[1:])]
    sides = [shape[layout.index(name)] for name in "WWHHDD"]
    most = 1 if draw.small else 7
    paddings = [draw.integer(0, min(dim - 1, most) if mode == "reflect" else most) for dim in sides]
    if max(sides) > 1 and draw.chance(0.3):
        paddings[sides.index(max(sides))] = -1
    x = tensor(draw, shape)
    attrs = {"mode": mode, "data_format": layout, "value": 1.5}
    return give(draw, exact(op, {"X": x}, attrs, x), "paddings", paddings, "Paddings")


@generates("logspace")
def logspace(op: str, draw: Draw) -> Case:
    dtype = draw.choice(["float32", "float64"])
    inputs = {slot: draw.floats([1], dtype) for slot in ("Start", "Stop")}
    inputs |= {"Num": draw.ints([1], "int32", 1, 7), "Base": draw.floats([1], dtype, 0.5, 10)}
    return Case(op, inputs, {"dtype": 5 if dtype == "float32" else 6})


@generates("range_v2", fixtures=0, paddle3_fixtures=2)
def inclusive_range(op: str, draw: Draw) -> Case:
    start, step = draw.integer(-5, 5), draw.choice([-1.5, 0.5, 2.0])
    end = start + step * draw.integer(0, 12) / 2
    ends = {"Start": start, "End": end, "Step": step}
    inputs = {slot: np.array(value, "float32") for slot, value in ends.items()}
    return Case(op, inputs, call=Call("range"))
