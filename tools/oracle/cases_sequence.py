"""Cases for operators/sequence. tools/oracle/fluid has those that Paddle 2.6 cannot run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .case import Array, Case, Draw, Tensor, generates

SQUASHES = ["identity", "sigmoid", "tanh", "relu"]


def draw_lengths(draw: Draw, shortest: int = 0, count: int | None = None) -> list[int]:
    """The lengths of a batch that has a row at least."""
    count = count or draw.integer(1, 3 if draw.small else draw.choice([4, 20]))
    lengths = [draw.integer(shortest, 3 if draw.small else 7) for _ in range(count)]
    if sum(lengths) == 0:
        lengths[-1] = 1
    return lengths


def draw_width(draw: Draw) -> int:
    return draw.integer(1, 2) if draw.small else draw.choice([1, 3, 8, 13, 16, 37])


def real_type(draw: Draw) -> str:
    return "float64" if draw.chance(0.25) else "float32"


def any_type(draw: Draw) -> str:
    return draw.choice(["float32", "float64", "int32", "int64"])


def grouped(array: Array, lengths: Sequence[int]) -> Tensor:
    return Tensor(array, [np.cumsum([0, *lengths]).tolist()])


def ragged(draw: Draw, lengths: Sequence[int], row: Sequence[int], dtype: str) -> Tensor:
    return grouped(draw.values([sum(lengths), *row], dtype), lengths)


def nested(draw: Draw, x: Tensor) -> Tensor:
    """`x`, at times with an outer level."""
    if draw.chance(0.3):
        x.lod.insert(0, draw.offsets(len(x.lod[0]) - 1))
    return x


@generates("lod_reset", fixtures=5)
def lod_reset(op: str, draw: Draw) -> Case:
    lengths = draw_lengths(draw)
    x, rows = ragged(draw, lengths, [2], any_type(draw)), sum(lengths)
    append = draw.chance(0.3)
    offsets = draw.offsets(rows, rows if append else None)
    source = draw.integer(0, 2)
    if source == 0:
        return Case(op, {"X": x}, {"target_lod": offsets, "append": append})
    y = np.array(offsets, "int32") if source == 1 else nested(draw, Tensor(x.array, [offsets]))
    return Case(op, {"X": x, "Y": y}, {"append": append})


@generates("sequence_pool", fixtures=10)
def pool(op: str, draw: Draw) -> Case:
    row = [draw_width(draw), *([2] if draw.chance(0.3) else [])]
    x = nested(draw, ragged(draw, draw_lengths(draw), row, real_type(draw)))
    kind = draw.choice(["AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"])
    attrs = draw.some({"pad_value": draw.number(-9, 9)}) | {"pooltype": kind}
    return Case(op, {"X": x}, attrs, ["Out", "MaxIndex"] if kind == "MAX" else ["Out"])


@generates("sequence_softmax")
def softmax(op: str, draw: Draw) -> Case:
    x = ragged(draw, draw_lengths(draw), [1] * draw.integer(0, 1), real_type(draw))
    return Case(op, {"X": nested(draw, x)})


@generates("sequence_expand", "sequence_expand_as", fixtures=4)
def expand(op: str, draw: Draw) -> Case:
    dtype = any_type(draw)
    y = ragged(draw, draw_lengths(draw), [1], dtype)
    attrs = {}
    if op == "sequence_expand":
        attrs = {"ref_level": draw.integer(-1, len(nested(draw, y).lod) - 1)}
    count = len(y.lod[attrs.get("ref_level", -1)]) - 1
    x = Tensor(draw.values([count, draw_width(draw)], dtype))
    if op == "sequence_expand" and draw.chance():
        x = ragged(draw, draw_lengths(draw, count=count), [2], dtype)
    return Case(op, {"X": x, "Y": y}, attrs)


@generates("sequence_concat")
def concat(op: str, draw: Draw) -> Case:
    count, row, dtype = draw.integer(1, 4), [draw_width(draw)], any_type(draw)
    parts = range(draw.integer(2, 3))
    return Case(op, {"X": [ragged(draw, draw_lengths(draw, 0, count), row, dtype) for _ in parts]})


@generates("sequence_reverse")
def reverse(op: str, draw: Draw) -> Case:
    dtype = draw.choice([any_type(draw), "uint8"])
    return Case(op, {"X": ragged(draw, draw_lengths(draw), draw.shape(1, 2), dtype)}, {}, ["Y"])


@generates("sequence_reshape")
def reshape(op: str, draw: Draw) -> Case:
    lengths = [2 * length for length in draw_lengths(draw)]
    attrs = {"new_dim": draw.choice([1, 2, 3, 6])}
    return Case(op, {"X": ragged(draw, lengths, [3], any_type(draw))}, attrs)


@generates("sequence_slice")
def slices(op: str, draw: Draw) -> Case:
    lengths = draw_lengths(draw, 1)
    starts = [draw.integer(0, length - 1) for length in lengths]
    taken = [draw.integer(1, length - start) for length, start in zip(lengths, starts, strict=True)]
    x = ragged(draw, lengths, draw.shape(1, 2), any_type(draw))
    return Case(op, {"X": x, "Offset": np.c_[starts], "Length": np.c_[taken]})


@generates("sequence_pad", fixtures=4)
def pad(op: str, draw: Draw) -> Case:
    lengths, row, dtype = draw_lengths(draw), draw.shape(1, 2), any_type(draw)
    inputs = {
        "X": ragged(draw, lengths, row, dtype),
        "PadValue": Tensor(draw.values(draw.choice([[1], row]), dtype)),
    }
    attrs = {"padded_length": draw.choice([-1, max(lengths) + draw.integer(0, 2)])}
    return Case(op, inputs, attrs, ["Out", "Length"])


@generates("sequence_unpad", fixtures=3)
def unpad(op: str, draw: Draw) -> Case:
    lengths = draw_lengths(draw)
    shape = [len(lengths), max(lengths) + draw.integer(0, 1), *draw.shape(0, 2)]
    return Case(op, {"X": draw.values(shape, any_type(draw)), "Length": np.array(lengths)})


@generates("sequence_mask", fixtures=4)
def mask(op: str, draw: Draw) -> Case:
    dtype = any_type(draw)
    shape = draw.shape(1, 2)
    x = draw.floats(shape, dtype, 1, 5).round() if "float" in dtype else draw.ints(shape, dtype, 0)
    inputs = {"X": draw.maybe_lod(x)}
    if draw.chance(0.3):
        inputs["MaxLenTensor"] = Tensor(draw.ints([1], "int32", 1, 6))
    attrs = {"maxlen": draw.choice([-1, 3, 6]), "out_dtype": draw.choice([0, 2, 3, 5, 6])}
    return Case(op, inputs, attrs, ["Y"])


def tokens(draw: Draw, lengths: Sequence[int]) -> Tensor:
    return grouped(draw.ints([sum(lengths), 1], draw.choice(["int32", "int64"]), 0, 3), lengths)


@generates("sequence_enumerate")
def enumerate_(op: str, draw: Draw) -> Case:
    attrs = {"win_size": draw.integer(2, 4)} | draw.some({"pad_value": -7})
    return Case(op, {"X": tokens(draw, draw_lengths(draw))}, attrs)


@generates("sequence_erase")
def erase(op: str, draw: Draw) -> Case:
    return Case(op, {"X": nested(draw, tokens(draw, draw_lengths(draw)))}, {"tokens": [0, 2]})


@generates("ctc_align", fixtures=5)
def ctc_align(op: str, draw: Draw) -> Case:
    lengths = draw_lengths(draw)
    attrs = draw.some({"blank": 2, "merge_repeated": False, "padding_value": -3})
    if draw.chance():
        x = tokens(draw, lengths)
        x.array[0] = 1  # Where nothing is left, Paddle adds a row and oar does not.
        return Case(op, {"Input": x}, attrs, ["Output"])
    padded = draw.ints([len(lengths), max(lengths)], draw.choice(["int32", "int64"]), 0, 3)
    inputs = {"Input": padded, "InputLength": np.c_[lengths].astype(padded.dtype)}
    return Case(op, inputs, attrs, ["Output", "OutputLength"])


@generates("sequence_conv", fixtures=5)
def conv(op: str, draw: Draw) -> Case:
    width, length, dtype = draw_width(draw), draw.integer(1, 4), real_type(draw)
    start = draw.integer(1 - length, 0)
    inputs = {
        "X": ragged(draw, draw_lengths(draw), [width], dtype),
        "Filter": Tensor(draw.floats([length * width, draw_width(draw)], dtype)),
    }
    trainable = length > 1 and draw.chance()
    if trainable:
        inputs["PaddingData"] = Tensor(draw.floats([length - 1, width], dtype))
    elif draw.chance(0.3):
        start = draw.integer(-5, 2)
    attrs = {"contextLength": length, "contextStart": start, "paddingTrainable": trainable}
    return Case(op, inputs, attrs, tolerance=1e-4)


@generates("row_conv", fixtures=3)
def row_conv(op: str, draw: Draw) -> Case:
    width = draw_width(draw)
    x = ragged(draw, draw_lengths(draw, 1), [width], "float32")
    if draw.chance(0.3) or draw.paddle3:
        x = Tensor(draw.floats([draw.integer(1, 3), draw.integer(1, 4), width]))
    return Case(op, {"X": x, "Filter": draw.floats([draw.integer(1, 4), width])})


@generates("im2sequence", fixtures=4)
def im2sequence(op: str, draw: Draw) -> Case:
    def pair(low: int, high: int) -> list[int]:
        return [draw.integer(low, high), draw.integer(low, high)]

    size = pair(2, 3 if draw.small else 9)
    x = draw.floats([*pair(1, 2 if draw.small else 3), *size])
    attrs = draw.some({"strides": pair(1, 3), "paddings": pair(0, 1) + pair(0, 2)})
    attrs["kernels"] = pair(1, 2)
    if draw.chance(0.6):
        return Case(op, {"X": x}, attrs)
    shrink = attrs["out_stride"] = pair(1, 3)
    real = [
        [draw.integer(2 * by, by * full) for by, full in zip(shrink, size, strict=True)] for _ in x
    ]
    return Case(op, {"X": x, "Y": np.array(real, "float32")}, attrs)


@generates("lookup_table", "lookup_table_v2", fixtures=3)
def lookup(op: str, draw: Draw) -> Case:
    old = op == "lookup_table"
    dtype = "int64" if old else draw.choice(["int32", "int64"])
    ids = draw.maybe_lod(draw.ints(draw.shape(1, 2) + [1] * old, dtype, 0, 4))
    # Paddle 3 translates the old op into one that gives float32, whatever the table holds.
    table = draw.floats(
        [5, draw_width(draw)], "float32" if old and draw.paddle3 else real_type(draw)
    )
    return Case(op, {"W": table, "Ids": ids}, draw.some({"padding_idx": draw.integer(-1, 4)}))


def weights(draw: Draw, shape: Sequence[int], dtype: str) -> Array:
    """Small enough that a recurrence with no squashing does not blow up."""
    limit = max(0.02, 0.5 / max(shape) ** 0.5)
    return draw.floats(shape, dtype, -limit, limit)


def squashes(draw: Draw, *names: str) -> dict[str, Any]:
    return {name: draw.choice(SQUASHES) for name in names if draw.chance(0.3)}


@generates("lstm", fixtures=8)
def lstm(op: str, draw: Draw) -> Case:
    lengths, width, dtype = draw_lengths(draw), draw_width(draw), real_type(draw)
    attrs = draw.some({"use_peepholes": draw.chance(), "is_reverse": draw.chance()})
    attrs |= squashes(draw, "gate_activation", "cell_activation", "candidate_activation")
    inputs = {
        "Input": grouped(draw.floats([sum(lengths), 4 * width], dtype, -1, 1), lengths),
        "Weight": Tensor(weights(draw, [width, 4 * width], dtype)),
        "Bias": Tensor(
            weights(draw, [1, width * (7 if attrs.get("use_peepholes", True) else 4)], dtype)
        ),
    }
    if draw.chance():
        inputs |= {slot: Tensor(draw.floats([len(lengths), width], dtype)) for slot in ("H0", "C0")}
    return Case(op, inputs, attrs, ["Hidden", "Cell"], 1e-4)


@generates("gru", "gru_unit", fixtures=6)
def gru(op: str, draw: Draw) -> Case:
    lengths, width, dtype = draw_lengths(draw), draw_width(draw), real_type(draw)
    x = grouped(draw.floats([sum(lengths), 3 * width], dtype, -1, 1), lengths)
    inputs = {"Input": x, "Weight": Tensor(weights(draw, [width, 3 * width], dtype))}
    inputs |= draw.some({"Bias": Tensor(weights(draw, [1, 3 * width], dtype))})
    attrs = squashes(draw, "gate_activation", "activation")
    if op == "gru":
        inputs |= draw.some({"H0": Tensor(draw.floats([len(lengths), width], dtype))})
        attrs |= draw.some({"is_reverse": draw.chance()})
    else:
        inputs["HiddenPrev"] = Tensor(draw.floats([sum(lengths), width], dtype))
        attrs = {name: SQUASHES.index(squash) for name, squash in attrs.items()}
    return Case(op, inputs, attrs | draw.some({"origin_mode": draw.chance()}), ["Hidden"], 1e-4)


@generates("rnn", fixtures=10)
def rnn(op: str, draw: Draw) -> Case:
    mode, blocks = draw.choice([("RNN_TANH", 1), ("RNN_RELU", 1), ("LSTM", 4), ("GRU", 3)])
    lengths, dtype = draw_lengths(draw), real_type(draw)
    width, features = draw_width(draw), draw_width(draw)
    layers, directions = draw.integer(1, 2 if draw.small else 3), draw.integer(1, 2)
    passes, states = layers * directions, 2 if mode == "LSTM" else 1
    depths = [features if i < directions else directions * width for i in range(passes)]
    shapes = [[blocks * width, each] for depth in depths for each in (depth, width)]
    shapes += [[blocks * width]] * (2 * passes)
    inputs: dict[str, Any] = {
        "Input": draw.floats([max(lengths) + draw.integer(0, 1), len(lengths), features], dtype),
        "PreState": [draw.floats([passes, len(lengths), width], dtype) for _ in range(states)],
        "WeightList": [weights(draw, shape, dtype) for shape in shapes],
    }
    if draw.chance():
        inputs["SequenceLength"] = np.array(lengths, draw.choice(["int32", "int64"]))
    attrs = {
        "mode": mode,
        "input_size": features,
        "hidden_size": width,
        "num_layers": layers,
        "is_bidirec": directions == 2,
        "is_test": True,
    }
    return Case(op, inputs, attrs, ["Out", *["State"] * states], 1e-4)


def scores(draw: Draw, shape: Sequence[int], dtype: str) -> Array:
    """Multiples of 1/64, whose sums are exact in any order."""
    return np.asarray(draw.ints(shape, "int64", -64, 64) / 64, dtype)


@generates("crf_decoding", fixtures=5)
def crf_decoding(op: str, draw: Draw) -> Case:
    lengths, tags, dtype = draw_lengths(draw), draw_width(draw) + 1, real_type(draw)
    padded = draw.chance(0.4)
    rows = [len(lengths), max(lengths) + 1] if padded else [sum(lengths)]
    inputs = {"Emission": Tensor(scores(draw, [*rows, tags], dtype))}
    if draw.chance(0.3):
        inputs["Label"] = Tensor(draw.ints(rows if padded else [*rows, 1], "int64", 0, tags - 1))
    if padded:
        inputs["Length"] = Tensor(np.c_[lengths])
    else:
        inputs = {slot: grouped(tensor.array, lengths) for slot, tensor in inputs.items()}
    inputs["Transition"] = Tensor(scores(draw, [tags + 2, tags], dtype))
    return Case(op, inputs, {}, ["ViterbiPath"])


@generates("viterbi_decode", fixtures=4)
def viterbi_decode(op: str, draw: Draw) -> Case:
    lengths, tags, dtype = draw_lengths(draw), draw_width(draw) + 2, real_type(draw)
    inputs = {
        "Input": scores(draw, [len(lengths), max(lengths) + draw.integer(0, 1), tags], dtype),
        "Transition": scores(draw, [tags, tags], dtype),
        "Length": np.array(lengths),
    }
    return Case(op, inputs, draw.some({"include_bos_eos_tag": draw.chance()}), ["Scores", "Path"])


@generates("sequence_scatter")
def scatter(op: str, draw: Draw) -> Case:
    lengths, width, dtype = draw_lengths(draw, 1), draw_width(draw), any_type(draw)
    ids = grouped(draw.ints([sum(lengths), 1], "int64", 0, width - 1), lengths)
    x = draw.maybe_lod(draw.values([len(lengths), width], dtype))
    return Case(op, {"X": x, "Ids": ids, "Updates": ragged(draw, lengths, [1], dtype)})


@generates("add_position_encoding", fixtures=4)
def position_encoding(op: str, draw: Draw) -> Case:
    width, dtype = 2 * draw.integer(1, 3 if draw.small else 20), real_type(draw)
    x = ragged(draw, draw_lengths(draw, 1), [width], dtype)
    if draw.chance() or draw.paddle3:
        x = Tensor(draw.floats([*draw.shape(2, 2), width], dtype))
    return Case(op, {"X": x}, {"alpha": draw.number(0, 2), "beta": draw.number(0, 2)})


@generates("edit_distance", fixtures=4)
def edit_distance(op: str, draw: Draw) -> Case:
    count, padded, normalized = draw.integer(1, 4), draw.chance(), draw.chance()
    inputs: dict[str, Tensor] = {}
    for slot in ("Hyps", "Refs"):
        lengths = draw_lengths(draw, int(normalized and slot == "Refs"), count)
        if padded:
            inputs[slot] = Tensor(draw.ints([count, max(lengths) + 1], "int64", 0, 2))
            inputs[f"{slot}Length"] = Tensor(np.array(lengths, "int64"))
        else:
            inputs[slot] = grouped(draw.ints([sum(lengths), 1], "int64", 0, 2), lengths)
    return Case(op, inputs, {"normalized": normalized}, ["Out", "SequenceNum"])


@generates("beam_search", fixtures=5)
def beam_search(op: str, draw: Draw) -> Case:
    """With few distinct scores and tokens, so that many tie and many prefixes are finished."""
    lengths, width = draw_lengths(draw), draw.integer(1, 4)
    rows = sum(lengths)
    scores = grouped(draw.ints([rows, width], "float32", 1, 4) / 4, lengths)
    scores.lod.append(list(range(rows + 1)))
    inputs = {
        "pre_ids": Tensor(draw.ints([rows, 1], "int64", 0, 1)),
        "pre_scores": Tensor(draw.ints([rows, 1], "float32", 1, 4) / 4),
        "scores": scores,
    } | draw.some({"ids": Tensor(draw.ints([rows, width], "int64", 0, 9))})
    attrs = {"level": draw.choice([0, 0, 1]), "beam_size": draw.integer(1, 4), "end_id": 1}
    outputs = ["selected_ids", "selected_scores", "parent_idx"]
    return Case(op, inputs, attrs | draw.some({"is_accumulated": draw.chance()}), outputs)


@generates("split_lod_tensor", "merge_lod_tensor")
def split_or_merge(op: str, draw: Draw) -> Case:
    """Neither side is empty: Paddle would give it no LoD."""
    counts, dtype, has_lod = (draw.integer(1, 3), draw.integer(1, 3)), any_type(draw), draw.chance()
    mask = (draw.rng.permutation(sum(counts)) < counts[0]).reshape(-1, 1)

    def batch(count: int) -> Tensor:
        sequences = ragged(draw, draw_lengths(draw, 1, count), [2], dtype)
        return sequences if has_lod else Tensor(sequences.array[:count])

    inputs = {"X": batch(len(mask)), "Mask": Tensor(mask)}
    if op == "split_lod_tensor":
        return Case(op, inputs, {}, ["OutTrue", "OutFalse"])
    return Case(op, inputs | {"InTrue": batch(counts[0]), "InFalse": batch(counts[1])})
