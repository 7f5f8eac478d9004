"""Each function builds a random program with Fluid's layers, and returns its results."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from paddle import fluid
from paddle.fluid import layers
from paddle.fluid.layers import control_flow

from .builder import Builder, Variable

PROGRAMS: dict[str, Callable[[Builder], list[Variable]]] = {}
FIXTURES: list[tuple[str, int]] = []


def program(*recorded_seeds: int) -> Callable[[Callable[[Builder], list[Variable]]], None]:
    def register(build: Callable[[Builder], list[Variable]]) -> None:
        PROGRAMS[build.__name__] = build
        FIXTURES.extend((build.__name__, seed) for seed in recorded_seeds)

    return register


def cell(*inputs: Variable) -> Variable:
    return layers.fc(list(inputs), 2, act="tanh", bias_attr=False)


def last_op() -> Variable:
    return fluid.default_main_program().current_block().ops[-1]


@program(0, 1)
def static_rnn(b: Builder) -> list[Variable]:
    """Two states that trade places, and outputs of two dtypes. Odd seeds walk backwards."""
    steps, batch = b.between(1, 4), b.between(1, 3)
    x, y = (b.feed(b.floats(steps, batch, 2), free_axis=1) for _ in range(2))
    first = b.feed(b.floats(batch, 2))
    rnn = layers.StaticRNN()
    with rnn.step():
        one, other = rnn.memory(init=first), rnn.memory(shape=[-1, 2], batch_ref=x, init_value=0.5)
        hidden = cell(rnn.step_input(x), one) * rnn.step_input(y) + other
        rnn.update_memory(one, hidden)
        rnn.update_memory(other, one)
        rnn.output(hidden, layers.argmax(hidden, 1))
    last_op()._set_attr("reverse", b.seed % 2 == 1)
    return list(rnn())


@program(0)
def static_rnn_nested(b: Builder) -> list[Variable]:
    """The outer one has no state, and convolves its step."""
    x = b.feed(b.floats(b.between(1, 3), 2, 3, 3, 2))
    outer = layers.StaticRNN()
    with outer.step():
        images = layers.conv2d(outer.step_input(x), 2, 3, padding=1, act="relu")
        lines = layers.reshape(images, [2, 6, 2])
        inner = layers.StaticRNN()
        with inner.step():
            total = inner.memory(shape=[-1, 2], batch_ref=lines)
            more = total + inner.step_input(lines)
            inner.update_memory(total, more)
            inner.output(more)
        outer.output(inner(), images)
    return list(outer())


@program(0)
def rnn_cells(b: Builder) -> list[Variable]:
    steps, batch = b.between(1, 4), b.between(1, 3)
    x = b.feed(b.floats(batch, steps, 2))
    lengths = b.feed(b.random.randint(1, steps + 1, batch).astype("int64"))
    kind = layers.GRUCell if b.flip() else layers.LSTMCell
    out, last = layers.rnn(kind(2), x, sequence_length=lengths, is_reverse=b.flip())
    return [out, *layers.utils.flatten(last)]


@program(0, 1)
def dynamic_rnn(b: Builder) -> list[Variable]:
    """Empty sequences, two step inputs, and static inputs with and without a LoD."""
    count = b.between(2, 5)
    lod = b.lod(count)
    x, y = b.sequences(lod), b.sequences(lod)
    first, context = b.feed(b.floats(count, 2)), b.feed(b.floats(count, 2))
    source = b.sequences(b.lod(count, shortest=1))
    rnn = layers.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x) + rnn.step_input(y)
        hidden = rnn.memory(init=first, need_reorder=b.seed % 2 == 0)
        total = rnn.memory(shape=[2], value=0.5)
        summary = layers.sequence_pool(rnn.static_input(source), "sum")
        new_hidden = cell(step + summary * rnn.static_input(context), hidden)
        new_total = total + new_hidden
        rnn.update_memory(hidden, new_hidden)
        rnn.update_memory(total, new_total)
        rnn.output(new_hidden, new_total)
    return list(rnn())


@program(0)
def dynamic_rnn_nested(b: Builder) -> list[Variable]:
    """Two levels: a step of the outer one is a batch of sequences for the inner."""
    x = b.sequences(b.lod(b.between(1, 3), 2, shortest=1))
    outer = layers.DynamicRNN()
    with outer.block():
        sentences = outer.step_input(x)
        state = outer.memory(shape=[2])
        inner = layers.DynamicRNN()
        with inner.block():
            word = inner.step_input(sentences)
            hidden = inner.memory(init=state, need_reorder=True)
            new_hidden = cell(word, hidden)
            inner.update_memory(hidden, new_hidden)
            inner.output(new_hidden)
        last = layers.sequence_last_step(inner())
        outer.update_memory(state, last)
        outer.output(last, inner())
    return list(outer())


@program(0, 1, 2)
def rank_table(b: Builder) -> list[Variable]:
    """DynamicRNN's ops on their own, at each level of three."""
    lod, level = b.lod(b.between(2, 3), 3), b.seed % 3
    x = b.sequences(lod, 1)
    table = control_flow.lod_rank_table(x, level)
    steps = control_flow.lod_tensor_to_array(x, table)
    zero = layers.zeros([1], "int64")
    states = b.sequences(b.lod(len(lod[level]) - 1, 2, shortest=1), 1)
    ranked = layers.reorder_lod_tensor_by_rank(states, table)
    return [
        control_flow.max_sequence_len(table),
        layers.array_read(steps, zero),
        control_flow.array_to_lod_tensor(steps, table),
        ranked,
        control_flow.shrink_memory(ranked, zero, table),
    ]


@program(0, 1)
def if_else(b: Builder) -> list[Variable]:
    """Odd seeds send every row the same way."""
    count = b.between(2, 5)
    x = b.feed(b.floats(count, 2))
    mask = b.feed(np.full([count, 1], b.flip()) if b.seed % 2 else b.floats(count, 1) > 0)
    branches = layers.IfElse(mask)
    with branches.true_block():
        branches.output(cell(branches.input(x)), branches.input(x))
    with branches.false_block():
        branches.output(branches.input(x) * 2, layers.relu(branches.input(x)))
    return list(branches())


@program(0, 1)
def split_and_merge(b: Builder) -> list[Variable]:
    """Sequences of either level. Fluid cannot merge empty ones."""
    lod, level = b.lod(b.between(2, 4), 2, shortest=1), b.seed % 2
    x = b.sequences(lod, 1)
    choices = b.random.permutation(len(lod[level]) - 1) % 2 == 0
    mask = b.feed(choices.reshape(-1, 1))
    true, false = control_flow.split_lod_tensor(x, mask, level)
    merged = control_flow.merge_lod_tensor(true * 2, false, x, mask, level)
    if b.flip():
        last_op().desc.set_type("merge_lod_tensor_infer")
        return [merged]
    return [true, false, merged]


@program(0, 1)
def beam_search(b: Builder) -> list[Variable]:
    """A table of few values gives the next token's odds, so scores tie and beams finish early."""
    sources, beam, words, end = b.between(1, 3), b.between(1, 3), 5, 1
    accumulated = b.seed % 2 == 0
    odds = b.feed((2.0 ** -b.random.randint(1, 4, [words, words])).astype("float32"))
    lod = [list(range(sources + 1))] * 2
    first_ids = b.feed(b.random.randint(2, words, [sources, 1]).astype("int64"), lod)
    first_scores = b.feed(np.zeros([sources, 1], "float32"), lod)

    step, limit = layers.zeros([1], "int64"), layers.fill_constant([1], "int64", b.between(2, 6))
    all_ids, all_scores = (layers.array_write(x, step) for x in (first_ids, first_scores))
    going = layers.less_than(step, limit)
    with layers.While(going).block():
        last_ids, last_scores = (layers.array_read(x, step) for x in (all_ids, all_scores))
        ids, scores = None, layers.gather(odds, last_ids)
        if accumulated:
            scores, ids = layers.topk(
                scores + layers.assign(np.arange(words, dtype="float32") / 64), 3
            )
            scores = layers.elementwise_add(scores - 1, layers.reshape(last_scores, [-1]), axis=0)
        scores = layers.lod_reset(scores, last_scores)
        ids, scores = layers.beam_search(
            last_ids, last_scores, ids, scores, beam, end, is_accumulated=accumulated
        )
        layers.increment(step)
        layers.array_write(ids, step, all_ids)
        layers.array_write(scores, step, all_scores)
        unfinished = layers.logical_not(layers.is_empty(ids))
        layers.logical_and(layers.less_than(step, limit), unfinished, out=going)
    return [*layers.beam_search_decode(all_ids, all_scores, beam, end), step]


@program()
def dynamic_decode(b: Builder) -> list[Variable]:
    """The decoders of Fluid 1.7, which work on padded batches."""
    batch, words = b.between(1, 3), 5
    state = b.feed(b.floats(batch, 2))

    def embed(ids: Variable) -> Variable:
        return fluid.embedding(ids, [words, 2], param_attr="table")

    def score(hidden: Variable) -> Variable:
        return layers.fc(hidden, words, len(hidden.shape) - 1, "output", bias_attr=False)

    if b.flip():
        decoder = layers.BeamSearchDecoder(layers.GRUCell(2), 0, 1, 2, embed, score)
    else:
        helper = layers.GreedyEmbeddingHelper(embed, b.feed(np.zeros(batch, "int64")), 1)
        decoder = layers.BasicDecoder(layers.GRUCell(2), helper, score)
    outputs, _ = layers.dynamic_decode(decoder, state, max_step_num=4, is_test=b.flip())
    return list(layers.utils.flatten(outputs))


@program(0)
def lstm_unit(b: Builder) -> list[Variable]:
    batch = b.between(1, 3)
    x, hidden, memory = (b.feed(b.floats(batch, 2)) for _ in range(3))
    return list(layers.lstm_unit(x, hidden, memory, forget_bias=float(b.between(0, 1))))


@program(0, 1, 2)
def lstmp(b: Builder) -> list[Variable]:
    count, width, narrow = b.between(1, 4), b.between(1, 3), b.between(1, 3)
    x = b.sequences(b.lod(count), 4 * width)
    options = {
        f"{part}_activation": str(b.random.choice(["sigmoid", "tanh", "relu", "identity"]))
        for part in ("cell", "candidate", "proj")
    }
    states = [b.feed(b.floats(count, n)) for n in (narrow, width)] if b.seed % 2 else [None, None]
    results = layers.dynamic_lstmp(
        x,
        4 * width,
        narrow,
        use_peepholes=b.flip(),
        is_reverse=b.flip(),
        h_0=states[0],
        c_0=states[1],
        cell_clip=0.2 if b.flip() else None,
        proj_clip=0.1 if b.flip() else None,
        **options,
    )
    return list(results)


@program(0, 1)
def pad_constant_like(b: Builder) -> list[Variable]:
    like = b.sequences(b.lod(b.between(1, 3)), 3)
    return [layers.pad_constant_like(like, b.feed(b.floats(1, b.between(1, 3))), 1.5)]


@program(0, 1)
def prroi_pool(b: Builder) -> list[Variable]:
    images = b.between(1, 2)
    lod = b.lod(images, shortest=1)
    corners = 4 + 5 * b.floats(lod[0][-1], 2)  # Some regions reach outside the image.
    rois = b.feed(np.hstack([corners, corners + 3 + 3 * b.floats(lod[0][-1], 2)]), lod)
    x = b.feed(b.floats(images, 2, 4, 5))
    return [layers.prroi_pool(x, rois, 0.5, b.between(1, 3), b.between(1, 3))]
