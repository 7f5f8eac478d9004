"""Runs cases through the installed Paddle, 2.6 or 3, in a worker process: some cases crash it."""

from __future__ import annotations

import os
import re
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .case import Case, Generator, Results, Tensor
from .paddle_programs import has_op, json_program, legacy_program

SECONDS_PER_CASE = 20
PADDLE_3 = 3_000_000
# What Paddle says of an op that it cannot translate, cannot read back, or has only for GPUs.
NOT_IN_RELEASE = (
    r"should have corresponding OpInfo|Unknown id onednn_op|kernel `\w+` is not registered"
)


class Refused(Exception):
    """Paddle would not run a case."""


class Absent(Refused):
    """This release of Paddle has no such op."""


@dataclass
class Answer:
    program: bytes  # The file that Paddle wrote. Its inputs are in0, in1, ...
    outputs: list[Tensor]  # In the order of the case's slots.

    @property
    def is_json(self) -> bool:
        return self.program.startswith(b"{")


def _execute(program: Any, case: Case, fetch_list: list[Any]) -> list[Tensor]:
    import paddle

    place = paddle.CPUPlace()
    feeds = {}
    for i, (_, tensor) in enumerate(case.operands()):
        feed = feeds[f"in{i}"] = paddle.base.core.LoDTensor()
        feed.set(tensor.array.copy(), place)
        feed.set_lod(tensor.lod)
    results = paddle.static.Executor(place).run(
        program, feed=feeds, fetch_list=fetch_list, scope=paddle.static.Scope(), return_numpy=False
    )
    return [Tensor(np.array(each), each.lod()) for each in results]


def _run_legacy(case: Case) -> Answer:
    program = legacy_program(case)
    serialized = program.desc.serialize_to_string()
    names = [f"out{i}" for i in range(len(case.outputs))]
    return Answer(serialized, _execute(program, case, names))


def _run_json(case: Case) -> Answer:
    serialized, program = json_program(case)
    block = program.global_block()
    fetches = [op for op in block.ops if op.name() == "pd_op.fetch"]
    results = [op.operand_source(0) for op in fetches]
    for op in fetches:  # The executor adds its own.
        block.remove_op(op)
    return Answer(serialized, _execute(program, case, results))


def _run(case: Case, release: int) -> Answer:
    if not has_op(case.op) and not (case.call and release >= PADDLE_3):
        raise Absent(f"it has no op {case.op}")
    signal.alarm(SECONDS_PER_CASE)  # Ends the worker: some cases loop for ever.
    try:
        return _run_json(case) if release >= PADDLE_3 else _run_legacy(case)
    except Exception as error:  # Paddle raises many types, with the cause after a stack trace.
        cause = re.search(r"\w+Error: .*|\([A-Z]\w+\) .*", str(error))
        kind = Absent if re.search(NOT_IN_RELEASE, str(error)) else Refused
        raise kind((cause[0] if cause else repr(error))[:300]) from None
    finally:
        signal.alarm(0)


class Paddle:
    """One worker serves every case, until a case kills it."""

    def __init__(self) -> None:
        os.environ.setdefault("GLOG_minloglevel", "3")
        import paddle  # Here, so that each worker starts with it.

        paddle.enable_static()
        paddle.disable_signal_handler()
        major, minor, patch = (int(part) for part in re.findall(r"\d+", paddle.__version__)[:3])
        self.release = (major * 1000 + minor) * 1000 + patch  # As a program states it.
        self._worker = ProcessPoolExecutor(1)

    @property
    def is_paddle3(self) -> bool:
        return self.release >= PADDLE_3

    def close(self) -> None:
        self._worker.shutdown()

    def draw(self, generator: Generator, index: int, **options: Any) -> Case:
        """A case that this release can take: Paddle 3 has no LoD."""
        case = generator.case(index, paddle3=self.is_paddle3, **options)
        if not self.is_paddle3:
            return case
        inputs: dict[str, list[Tensor]] = {}
        for slot, tensor in case.operands():
            inputs.setdefault(slot, []).append(Tensor(tensor.array))
        return replace(case, inputs=inputs)

    def run(self, case: Case) -> Answer:
        """Raises Refused."""
        try:
            answer = self._worker.submit(_run, replace(case, amend=None), self.release).result()
        except BrokenProcessPool:
            self.close()
            self._worker = ProcessPoolExecutor(1)
            raise Refused("Paddle crashed or hung") from None
        if case.amend:
            results: Results = {}
            for slot, tensor in zip(case.outputs, answer.outputs, strict=True):
                results.setdefault(slot, []).append(tensor)
            case.amend(results)
            answer.outputs = [results[slot].pop(0) for slot in case.outputs]
        if self.is_paddle3:
            answer.outputs = [Tensor(each.array) for each in answer.outputs]
        return answer
