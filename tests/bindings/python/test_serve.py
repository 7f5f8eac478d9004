"""The server, on loopback, through NVIDIA's client."""

import contextlib
import importlib.util
import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

# Its protobuf messages have the names of the client's, so one process cannot import both.
if not importlib.util.find_spec("kserve"):
    pytest.skip("KServe is not installed", allow_module_level=True)
grpc = pytest.importorskip("tritonclient.grpc")
http = pytest.importorskip("tritonclient.http")
utils = pytest.importorskip("tritonclient.utils")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, model):
        self.urls = {http: f"127.0.0.1:{free_port()}", grpc: f"127.0.0.1:{free_port()}"}
        ports = [url.split(":")[1] for url in self.urls.values()]
        flags = ["--model_name=m", "--sessions=2", "--max_memory=20000000"]
        flags += [f"--http_port={ports[0]}", f"--grpc_port={ports[1]}"]
        command = [sys.executable, "-m", "oar.serve", model, *flags]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def wait(self):
        for protocol, url in self.urls.items():
            for _ in range(600):
                assert self.process.poll() is None
                with contextlib.suppress(OSError, utils.InferenceServerException):
                    if protocol.InferenceServerClient(url).is_model_ready("m"):
                        break
                time.sleep(0.1)
        return self

    def close(self):
        self.process.terminate()
        self.process.wait(60)

    def infer(self, protocol, feeds):
        inputs = []
        for name, value in feeds.items():
            inputs.append(
                protocol.InferInput(name, value.shape, utils.np_to_triton_dtype(value.dtype))
            )
            inputs[-1].set_data_from_numpy(value)
        with protocol.InferenceServerClient(self.urls[protocol]) as client:
            return client.infer("m", inputs)

    def post(self, body, headers):
        request = urllib.request.Request(
            f"http://{self.urls[http]}/v2/models/m/infer", body, headers
        )
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, json.load(reply)

    def post_json(self, request):
        return self.post(json.dumps(request).encode(), {"Content-Type": "application/json"})

    def resident_mib(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) / 256


@pytest.fixture(scope="module")
def server(linear):
    with contextlib.closing(Server(linear)) as server:
        yield server.wait()


def tensor(name="x", shape=(1, 3), datatype="FP32", data=(1, 2, 3)):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def test_metadata_and_plain_json(server):
    metadata = http.InferenceServerClient(server.urls[http]).get_model_metadata("m")
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
    status, reply = server.post_json({"id": "7", "inputs": [tensor()]})
    assert (status, reply["id"], reply["outputs"][0]["data"]) == (200, "7", [4, 10])


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"inputs": []}, "'x'"),
        ({"inputs": [tensor(name="image")]}, "no input 'image'"),
        ({"inputs": [tensor(), tensor()]}, "twice"),
        ({"inputs": [tensor(shape=[3, 1])]}, "shape"),
        ({"inputs": [tensor(shape=[2, 3])]}, "input 'x'"),
        ({"inputs": [tensor(shape=[-1, 3])]}, "negative"),
        ({"inputs": [tensor(datatype="FP8")]}, "FP8"),
        ({"inputs": [tensor(datatype="INT64", data=[1.5, 2, 3])]}, "INT64"),
        ({"inputs": [tensor(data=["a", "b", "c"])]}, "input 'x'"),
        ({"inputs": [tensor()], "outputs": [{"name": "z"}]}, "no output 'z'"),
    ],
)
def test_a_bad_request_gets_400_and_its_cause(server, request_, words):
    status, reply = server.post_json(request_)
    assert status == 400
    assert words in reply["error"]


def test_a_binary_body_that_is_cut_short_gets_400(server):
    described = {"name": "x", "shape": [1, 3], "datatype": "FP32"}
    for inputs in ([{**described, "parameters": {"binary_data_size": 12}}], [{}], 5):
        header = json.dumps({"inputs": inputs}).encode()
        headers = {"Inference-Header-Content-Length": str(len(header))}
        assert server.post(header + bytes(7), headers)[0] == 400


@pytest.mark.parametrize("protocol", [http, grpc], ids=["http", "grpc"])
def test_sequences_go_in_and_out(tagger, protocol):
    feeds = {"words": np.int64([[1], [2], [3]]), "words.lod.0": np.int64([0, 1, 3])}
    with contextlib.closing(Server(tagger)) as server:
        reply = server.wait().infer(protocol, feeds)
    assert reply.as_numpy("tags").tolist() == [[10], [20], [30]]
    assert reply.as_numpy("tags.lod.0").tolist() == [0, 1, 3]


def test_mixed_load_loses_nothing_and_memory_stays_flat(server, weight):
    def ask(seed):
        random = np.random.default_rng(seed)
        protocol = (http, grpc)[seed % 2]
        rows = random.choice([0, 1, 50, 2000, 20_000])
        x = random.integers(-9, 9, (rows, 4 if seed % 5 == 0 else 3)).astype("float32")
        if x.shape[1] == 3:
            assert_array_equal(server.infer(protocol, {"x": x}).as_numpy("y"), x @ weight)
            return
        with pytest.raises(utils.InferenceServerException, match="400|INVALID_ARGUMENT"):
            server.infer(protocol, {"x": x})

    sizes = []
    with ThreadPoolExecutor(6) as pool:
        for first in range(0, 1200, 300):
            list(pool.map(ask, range(first, first + 300)))
            sizes.append(server.resident_mib())
    # The last 600 requests and their replies hold over 50 MiB.
    assert sizes[-1] < sizes[1] + 15, sizes
