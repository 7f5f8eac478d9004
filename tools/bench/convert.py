"""Makes the files that the peers read, at the shapes of a job's feeds.

    python -m tools.bench.convert STEP JOB

Each step is a process of its own, since converters crash. None downloads or reports anything.
"""

import importlib.util
import json
import math
import subprocess
import sys
from pathlib import Path

from .engines import Job, feeds_of, file_of, load_onnxruntime


def shapes_of(job: Job) -> dict[str, list[int]]:
    return {name: list(array.shape) for name, array in feeds_of(job).items()}


def with_fixed_shapes(job: Job) -> Path:
    """A copy of the program. paddle2onnx gets some ops right only if it knows their shapes."""
    import paddle

    paddle.enable_static()
    program = paddle.static.deserialize_program(Path(job["program"]).read_bytes())
    block = program.global_block()
    for name, shape in shapes_of(job).items():
        block.var(name).desc.set_shape(shape)
    for op in block.ops:
        if op.type == "set_value":  # paddle2onnx knows only this attribute's older name.
            op.desc._set_float32s_attr("fp32_values", [v.value() for v in op.attr("values")])
        if op._has_kernel(op.type):
            op.desc.infer_shape(block.desc)
    fixed = Path(job["folder"], "fixed.pdmodel")
    fixed.write_bytes(program.desc.serialize_to_string())
    return fixed


def to_onnx(job: Job) -> None:
    folder = Path(job["folder"])
    params = job["params"]
    if not params:  # paddle2onnx takes only combined weights.
        params = folder / "combined"
        feeds = [f"{name}={file}" for name, file in job["feeds"].items()]
        save = [job["oar"], "run", job["program"], *feeds, f"--save_params={params}"]
        subprocess.run(save, check=True)
    command = [str(Path(sys.executable).with_name("paddle2onnx")), "--opset_version", "16"]
    command += ["--model_dir", "/", "--params_filename", params]
    command += ["--save_file", str(folder / "raw.onnx")]
    programs = [job["program"]]
    if job["program"].endswith(".json"):
        command += ["--optimize_tool", "None"]  # The default one installs packages.
    else:
        try:
            programs.insert(0, with_fixed_shapes(job))
        except Exception as error:
            print(f"the shapes stay open: {error}")
    for program in programs:
        if subprocess.run([*command, "--model_filename", program], check=False).returncode == 0:
            break


def simplify_onnx(job: Job) -> None:
    import onnx
    import onnxslim

    model, shapes = onnx.load(Path(job["folder"], "raw.onnx")), shapes_of(job)
    for port in model.graph.input:
        for dim, size in zip(port.type.tensor_type.shape.dim, shapes[port.name], strict=True):
            dim.dim_value = size
    ports = {side: [p.name for p in getattr(model.graph, side)] for side in ("input", "output")}
    Path(job["folder"], "ports.json").write_text(json.dumps(ports))
    onnx.save(model, file_of(job, "onnx"))  # This stays if the next line fails.
    onnx.save(onnxslim.slim(model), file_of(job, "onnx"))


def count_flop(job: Job) -> None:
    """Of the products and convolutions. Dense 3×3 layers of stride 1 count as Winograd's."""
    import onnx

    model = onnx.shape_inference.infer_shapes(onnx.load(file_of(job, "onnx")), data_prop=True)
    graph = model.graph
    shapes = {weight.name: list(weight.dims) for weight in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        shapes.setdefault(value.name, [dim.dim_value for dim in value.type.tensor_type.shape.dim])
    flop = {"winograd": 0, "direct": 0}
    for node in graph.node:
        if node.op_type not in ("Conv", "ConvTranspose", "MatMul", "Gemm"):
            continue
        x, weights, out = (shapes[name] for name in (*node.input[:2], node.output[0]))
        assert x and out and all(x + out), f"the shapes of {node.name} are unknown"
        attrs = {attr.name: onnx.helper.get_attribute_value(attr) for attr in node.attribute}
        depth = math.prod(weights[1:]) if node.op_type.startswith("Conv") else x[-1]
        is_plain = attrs.get("group", 1) == 1 and attrs.get("strides", [1, 1]) == [1, 1]
        is_winograd = node.op_type == "Conv" and weights[2:] == [3, 3] and is_plain
        sums = math.prod(x if node.op_type == "ConvTranspose" else out)
        flop["winograd" if is_winograd else "direct"] += 2 * sums * depth
    Path(job["folder"], "flop.json").write_text(json.dumps(flop))


def to_mnn(job: Job) -> None:
    import _tools  # MNN's converter, without the command around it, which reports its use.

    files = ["--modelFile", file_of(job, "onnx"), "--MNNModel", file_of(job, "mnn")]
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--optimizePrefer", "2", *files])


def to_ncnn(job: Job) -> None:
    package = importlib.util.find_spec("pnnx")  # Importing it would need PyTorch.
    assert package and package.origin, "pnnx is not installed"
    pnnx = Path(package.origin).with_name("pnnx")
    subprocess.run([pnnx, "model.onnx", "fp16=0"], cwd=job["folder"], check=False)
    for unused in [*Path(job["folder"]).glob("*.pnnx*"), *Path(job["folder"]).glob("*.py")]:
        unused.unlink()


def to_ort(job: Job) -> None:
    load_onnxruntime(job | {"threads": 1, "setting": "", "save": file_of(job, "ort")})


STEPS = {
    step.__name__: step for step in (to_onnx, simplify_onnx, count_flop, to_mnn, to_ncnn, to_ort)
}

if __name__ == "__main__":
    STEPS[sys.argv[1]](json.loads(sys.argv[2]))
