"""Small programs, whose results NumPy can work out."""

import numpy as np
import oar
import pytest


def load(scope, **options):
    return oar.load_bytes(scope.program_bytes(), scope.params_bytes(), **options)


@pytest.fixture
def identity():
    def make(dtype, shape, lod_level=0):
        scope = oar.NameScope()
        scope.fetch(scope.op("y", "assign", {"X": scope.feed("x", dtype, shape, lod_level)})[0])
        return oar.Session(load(scope))

    return make


@pytest.fixture(scope="session")
def weight():
    return np.arange(6, dtype="float32").reshape(3, 2) - 2


@pytest.fixture(scope="session")
def linear(tmp_path_factory, weight):
    """The folder of y = x @ weight."""
    scope = oar.NameScope()
    inputs = {"X": scope.feed("x", "float32", [-1, 3]), "Y": scope.weight("w", weight)}
    scope.fetch(scope.op("y", "matmul_v2", inputs)[0])
    folder = tmp_path_factory.mktemp("linear")
    scope.save(folder / "inference")
    return folder


@pytest.fixture(scope="session")
def tagger(tmp_path_factory):
    """The folder of tags = 10 * words, on sequences."""
    scope = oar.NameScope()
    words = scope.feed("words", "int64", [-1, 1], lod_level=1)
    scope.fetch(scope.op("tags", "scale", {"X": words}, {"scale": 10})[0])
    folder = tmp_path_factory.mktemp("tagger")
    scope.save(folder / "inference")
    return folder


@pytest.fixture(scope="session")
def powers():
    """Multiplies a matrix by itself 100 times, which for 4000 rows takes minutes."""
    scope = oar.NameScope()
    x = product = scope.feed("x", "float32", [-1, -1])
    for _ in range(100):
        (product,) = scope.op("product", "matmul_v2", {"X": product, "Y": x})
    scope.fetch(product)
    return load(scope)
