"""Makes the model folders that models.py compares, with the results of the Paddle that runs this.

A folder gets a case.json, or else a paddle_error.txt if Paddle cannot export or run the model.
One that has either is left as it is.
"""

import argparse
import inspect
import multiprocessing
import os
import resource
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from .models_apis import APIS, FEEDS
from .models_case import Array, LoD, ModelCase
from .models_networks import NETWORKS
from .models_paddle import with_paddle_results
from .models_weights import with_random_weights

WRITES_JSON = int(paddle.version.major) >= 3
CPU_SECONDS = 60  # For one model: Paddle loops for ever on some.
Maker = Callable[[Path], ModelCase]


def program_feeds() -> dict[str, tuple[dict[str, Array], dict[str, LoD]]]:
    rng = np.random.default_rng(0)

    def floats(**shapes: tuple[int, ...]) -> tuple[dict[str, Array], dict[str, LoD]]:
        return {name: rng.standard_normal(dims, np.float32) for name, dims in shapes.items()}, {}

    tokens = rng.integers(0, 20000, (3, 12))
    return {
        "ppocr_v4_det.pdmodel": floats(x=(2, 3, 64, 96)),
        "ppocr_v4_rec.pdmodel": floats(x=(2, 3, 48, 64)),
        "ppocr_v5_det.json": floats(x=(2, 3, 64, 96)),
        "ppocr_v5_rec.json": floats(x=(2, 3, 48, 64)),
        "slanet.pdmodel": floats(x=(1, 3, 96, 96)),
        "slanet.json": floats(x=(1, 3, 96, 96)),
        "ifelse.json": ({"0": np.array(1), "1": np.array(5)}, {}),
        "lac_2018.__model__": ({"word": tokens.reshape(-1, 1)}, {"word": [[0, 9, 10, 36]]}),
        "lac_v2.pdmodel": ({"token_ids": tokens, "length": np.array([12, 3, 7])}, {}),
        "mobilenet_v1.__model__": floats(image=(1, 3, 224, 224)),
        "stgan.__model__": floats(input=(1, 3, 128, 128), label_org_=(1, 13), label_trg_=(1, 13)),
    }


def exported(folder: Path, feeds: dict[str, Array]) -> ModelCase:
    params = folder / "model.pdiparams"
    program = folder / ("model.json" if WRITES_JSON else "model.pdmodel")
    return ModelCase(program, params if params.exists() else None, feeds)


def export_api(function: Callable[..., Any], folder: Path) -> ModelCase:
    feeds = {name: FEEDS[name] for name in inspect.signature(function).parameters}
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        inputs = [paddle.static.data(name, feed.shape, feed.dtype) for name, feed in feeds.items()]
        outputs = paddle.utils.flatten(function(*inputs))
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(paddle.static.default_startup_program())
        paddle.static.save_inference_model(str(folder / "model"), inputs, outputs, executor)
    return exported(folder, feeds)


def calibrate(network: Any, feed: Array) -> None:
    """Randomises biases and norms, and gives each linear layer's result unit variance."""

    def normalise(layer: Any, _: Any, result: Any) -> Any:
        size = result.square().mean().sqrt()
        for weight in layer.parameters():
            weight.set_value(weight / size)
        return result / size

    for weight in network.parameters():
        if weight.ndim == 1:
            weight.set_value(weight + paddle.uniform(weight.shape, min=-0.2, max=0.2))
    linear = (s for s in network.sublayers() if isinstance(s, paddle.nn.Conv2D | paddle.nn.Linear))
    hooks = [layer.register_forward_post_hook(normalise) for layer in linear]
    with paddle.no_grad():
        network(paddle.to_tensor(feed))
    for hook in hooks:
        hook.remove()


def export_network(make: Callable[[], Any], feed: Array, folder: Path) -> ModelCase:
    paddle.seed(0)
    network = make()
    network.eval()
    if feed.ndim == 4:
        calibrate(network, feed)
        shape = [-1, 3, -1, -1] if hasattr(network, "takes_any_size") else [-1, *feed.shape[1:]]
    else:
        shape = [-1, -1, *feed.shape[2:]]
    spec = paddle.static.InputSpec(shape, feed.dtype, "x")
    paddle.jit.save(paddle.jit.to_static(network, [spec], full_graph=True), str(folder / "model"))
    return exported(folder, {"x": feed})


def makers(shared: Path) -> Iterator[tuple[str, Maker]]:
    for listing in sorted(shared.glob("models/*/case.json")):
        case = ModelCase.read(listing.parent)
        if case.is_json == WRITES_JSON:
            yield f"models/{listing.parent.name}", partial(lambda case, _: case, case)
    for name, (feeds, lod) in program_feeds().items():
        case = ModelCase(shared / "programs" / name, None, feeds, lod)
        if case.program.exists() and case.is_json == WRITES_JSON:
            yield f"programs/{name}", partial(with_random_weights, case)
    for name, (make, feed) in NETWORKS.items():
        yield f"networks/{name}", partial(export_network, make, feed)
    for name, function in APIS.items():
        yield f"apis/{name}", partial(export_api, function)


def prepare(make: Maker, folder: Path) -> None:
    with (folder / "paddle.log").open("w") as log:
        os.dup2(log.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    try:
        with_paddle_results(make(folder)).write(folder)
    except Exception:
        (folder / "paddle_error.txt").write_text(traceback.format_exc())


def prepare_once(make: Maker, model: Path) -> None:
    """Fills this release's folder of `model`, unless it is full already."""
    folder = model / f"paddle{paddle.version.major}"
    if (folder / "case.json").exists() or (folder / "paddle_error.txt").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Each model gets a process, since Paddle keeps global state and may crash.
    child = multiprocessing.get_context("fork").Process(target=prepare, args=(make, folder))
    child.start()
    child.join()
    if child.exitcode:
        (folder / "paddle_error.txt").write_text(f"Paddle ended with status {child.exitcode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("words", nargs="*", help="only the models whose names hold one of these")
    args = parser.parse_args()
    for name, make in makers(args.shared.resolve()):
        if not args.words or any(word in name for word in args.words):
            prepare_once(make, args.cache.resolve() / name)


if __name__ == "__main__":
    main()
