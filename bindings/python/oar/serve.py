"""A KServe model server: the Open Inference Protocol, over REST and gRPC.

    python -m oar.serve MODEL --model_name=det --http_port=8080 --grpc_port=8081

Level N of a LoD travels beside its tensor, as the INT64 offsets `NAME.lod.N`.
"""

from __future__ import annotations

import argparse
import asyncio
import logging
import queue
import re
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

import oar

from . import _native

try:
    import kserve
    from kserve.errors import InferenceError, InvalidInput, invalid_input_handler
    from kserve.utils.numpy_codec import from_np_dtype, to_np_dtype
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("oar.serve needs KServe, which the extra 'serve' installs") from error

__all__ = ["ServedModel"]

_LOD_LEVEL = re.compile(r"(?P<name>.*)\.lod\.(?P<level>\d)")
# Whether a run ends in one of these is up to the request.
_CLIENTS_FAULTS = {
    oar.ErrorCode.INVALID_ARGUMENT,
    oar.ErrorCode.NOT_FOUND,
    oar.ErrorCode.UNSUPPORTED,
    oar.ErrorCode.OUT_OF_MEMORY,
    oar.ErrorCode.CANCELLED,
}


def _metadata(variables: list[oar.VariableInfo]) -> list[dict[str, Any]]:
    entries = []
    for each in variables:
        datatype = from_np_dtype(np.dtype("uint16" if each.dtype == "bfloat16" else each.dtype))
        entries.append({"name": each.name, "datatype": datatype, "shape": list(each.shape)})
        for level in range(each.lod_level):
            entries.append({"name": f"{each.name}.lod.{level}", "datatype": "INT64", "shape": [-1]})
    return entries


def _read(tensor: kserve.InferInput) -> NDArray[Any]:
    if tensor.datatype == "BYTES" or to_np_dtype(tensor.datatype) is None:
        raise InvalidInput(f"input '{tensor.name}': oar takes no datatype {tensor.datatype}")
    try:
        array: NDArray[Any] = tensor.as_numpy()
        if array.shape != tuple(tensor.shape):
            raise ValueError(f"the shape {tensor.shape} has a negative dim")
        # KServe would drop the fraction of 1.5.
        listed = tensor.data and array.dtype.kind != "f"
        if listed and not np.array_equal(array.ravel(), np.ravel(tensor.data)):
            raise ValueError(f"not every value is one of {tensor.datatype}")
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"input '{tensor.name}': {error}") from None
    return array


def _feeds(request: kserve.InferRequest) -> dict[str, NDArray[Any]]:
    feeds = {tensor.name: _read(tensor) for tensor in request.inputs}
    if len(feeds) < len(request.inputs):
        raise InvalidInput("an input is given twice")
    for name in [name for name in feeds if not _LOD_LEVEL.fullmatch(name)]:
        levels: list[NDArray[Any]] = []
        while (offsets := feeds.pop(f"{name}.lod.{len(levels)}", None)) is not None:
            if offsets.ndim != 1 or offsets.dtype.kind not in "iu":
                raise InvalidInput(f"input '{name}.lod.{len(levels)}' must be a vector of integers")
            levels.append(offsets.astype(np.int64))
        if levels:
            feeds[name] = oar.LoDArray(feeds[name], levels)
    return feeds


class ServedModel(kserve.Model):
    """A model and a pool of sessions on it, for a kserve.ModelServer of your own.

    Up to `sessions` requests run at once, on `threads` threads each, and the others wait in turn.
    The default number of sessions is that of the CPUs, divided by `threads`.
    """

    def __init__(
        self,
        name: str,
        model: oar.Model,
        *,
        sessions: int = 0,
        threads: int = 1,
        timeout: float | None = None,
    ) -> None:
        super().__init__(name)
        self._model, self._threads, self._timeout = model, threads, timeout
        self._sessions = sessions or max(1, _native.default_threads() // threads)
        self._start_pool()
        self.ready = True

    def _start_pool(self) -> None:
        # The session that ran last runs next, so the others grow only under load.
        self._idle: queue.LifoQueue[oar.Session] = queue.LifoQueue()
        for _ in range(self._sessions):
            self._idle.put(oar.Session(self._model, threads=self._threads))
        self._executor = ThreadPoolExecutor(self._sessions, thread_name_prefix="oar")

    # With --workers, KServe pickles the model for each process.
    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("_idle", "_executor")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._start_pool()

    def get_input_types(self) -> list[dict[str, Any]]:
        return _metadata(self._model.inputs)

    def get_output_types(self) -> list[dict[str, Any]]:
        return _metadata(self._model.outputs)

    async def predict(self, payload: object, headers: object = None) -> kserve.InferResponse:
        if not isinstance(payload, kserve.InferRequest):
            raise InvalidInput(f"post to /v2/models/{self.name}/infer: oar speaks version 2 alone")
        return await asyncio.wrap_future(self._executor.submit(self._answer, payload))

    def _run(self, feeds: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        session = self._idle.get()
        try:
            results = session.run(feeds, timeout=self._timeout)
        except oar.Error as error:
            fault = InvalidInput if error.code in _CLIENTS_FAULTS else InferenceError
            raise fault(str(error)) from None
        finally:
            self._idle.put(session)
        named = {}
        for info, result in zip(self._model.outputs, results, strict=True):
            named[info.name] = np.asarray(result)
            for level, offsets in enumerate(getattr(result, "lod", [])):
                named[f"{info.name}.lod.{level}"] = np.array(offsets, np.int64)
        return named

    def _answer(self, request: kserve.InferRequest) -> kserve.InferResponse:
        results = self._run(_feeds(request))
        wanted = [output.name for output in request.request_outputs or ()] or list(results)
        if unknown := [name for name in wanted if name not in results]:
            raise InvalidInput(f"there is no output '{unknown[0]}'; there are {list(results)}")
        outputs = [
            kserve.InferOutput(
                name, list(results[name].shape), from_np_dtype(results[name].dtype), results[name]
            )
            for name in wanted
        ]
        if request.from_grpc:
            # gRPC carries raw bytes, which KServe does not make of every dtype by itself.
            for output in outputs:
                output.set_data_from_numpy(results[output.name], binary_data=True)
        return kserve.InferResponse(
            request.id or str(uuid.uuid4()),
            self.name,
            outputs,
            use_binary_outputs=request.use_binary_outputs and not request.from_grpc,
            requested_outputs=request.request_outputs,
        )


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("it must be a positive number")
    return float(text)


def _count(text: str) -> int:
    _positive(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m oar.serve",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        parents=[kserve.model_server.parser],
    )
    own = parser.add_argument_group("oar")
    own.add_argument("model", help="a program file, its folder, or the prefix of its name")
    own.add_argument("--params", help="the combined weights file, or a folder of weights")
    own.add_argument("--place", default="cpu", help="cpu (the default), cuda or cuda:N")
    own.add_argument("--plugin", action="append", default=[], help="a library of more operators")
    own.add_argument("--sessions", type=_count, default=0, help="default: the CPUs / --threads")
    own.add_argument("--threads", type=_count, default=1, help="for each session (default: 1)")
    own.add_argument("--run_timeout", type=_positive, help="seconds that one run may take")
    own.add_argument("--max_memory", type=_count, default=0, help="bytes for weights and a session")
    args = parser.parse_args()

    logging.basicConfig()
    try:
        model = oar.load(
            args.model,
            params=args.params,
            place=args.place,
            plugins=args.plugin,
            max_memory=args.max_memory,
        )
        pool = {"sessions": args.sessions, "threads": args.threads, "timeout": args.run_timeout}
        served = ServedModel(args.model_name, model, **pool)
    except oar.Error as error:
        sys.exit(f"oar.serve: {error}")
    # KServe decodes a binary body before we see it, and would call a malformed one its own fault.
    for malformed in (KeyError, TypeError, ValueError):
        kserve.model_server.app.add_exception_handler(malformed, invalid_input_handler)
    kserve.ModelServer().start([served])


if __name__ == "__main__":
    main()
