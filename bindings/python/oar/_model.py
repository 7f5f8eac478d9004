"""Loading, checking and running."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class VariableInfo:
    """An input as the program declares it, or a result as far as it is known before a run."""

    name: str
    dtype: str | None  # NumPy's name, or "bfloat16", whose bits a uint16 array holds.
    shape: tuple[int, ...]  # -1 is a dim that only a run will tell.
    lod_level: int


@dataclass(frozen=True)
class CheckReport:
    problems: list[str]  # Anywhere in the program. It still loads if no result needs those ops.
    missing_ops: list[str]
    host_ops: list[str]  # Types that a GPU run leaves to the CPU.


class Options(TypedDict, total=False):
    """The keywords of `load`, for type checkers."""

    fetch: Sequence[str]
    place: str
    optimize: bool
    allow_tf32: bool
    max_memory: int
    any_feed_dims: bool
    for_test: bool
    plugins: Sequence[StrPath]


def registry_with(plugins: Iterable[StrPath]) -> _native.Registry:
    registry = _native.Registry()
    for plugin in dict.fromkeys(map(os.fspath, _listed(plugins))):
        registry.load_plugin(plugin)
    return registry


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items)


@dataclass(frozen=True)
class _Settings:
    fetch: Sequence[str] = ()
    place: str = "cpu"
    optimize: bool = True
    allow_tf32: bool = False
    max_memory: int = 0
    any_feed_dims: bool = False
    for_test: bool = False
    plugins: Sequence[StrPath] = ()

    def native(self, params: StrPath | None) -> tuple[_native.ModelOptions, _native.Registry]:
        if self.max_memory < 0:
            raise Error(f"max_memory must not be negative, but is {self.max_memory}")
        options = _native.ModelOptions()
        options.params = os.fspath(params or "")
        options.fetch = _listed(self.fetch)
        options.place = self.place
        options.optimize = bool(self.optimize)
        options.allow_tf32 = bool(self.allow_tf32)
        options.max_memory = int(self.max_memory)
        options.any_feed_dims = bool(self.any_feed_dims)
        options.for_test = bool(self.for_test)
        return options, registry_with(self.plugins)


@dataclass(frozen=True)
class _Files:
    path: Path
    params: Path | None

    def read(self, settings: _Settings) -> tuple[bytes, bytes]:
        """The program, and its weights as one combined file, however they were stored."""
        plain = replace(settings, place="cpu", optimize=False, max_memory=0)
        options, registry = plain.native(self.params)
        options.keep_weights = True
        with tempfile.TemporaryDirectory() as folder:
            combined = Path(folder, "params")
            _native.load(str(self.path), options, registry).save_params(str(combined))
            return _native.program_text(str(self.path), registry).encode(), combined.read_bytes()


class Model:
    """A program and its weights, from `load`. It is immutable, and any number of threads share it.

    A pickle holds the program and the weights, which are read from their files again for it.
    """

    def __init__(
        self, native: _native.Model, source: _Files | tuple[bytes, bytes], settings: _Settings
    ) -> None:
        self._native = native
        self._source = source
        self._settings = settings

    @property
    def inputs(self) -> list[VariableInfo]:
        return [VariableInfo(*fields) for fields in self._native.inputs()]

    @property
    def outputs(self) -> list[VariableInfo]:
        return [VariableInfo(*fields) for fields in self._native.outputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        source = self._source
        contents = source.read(self._settings) if isinstance(source, _Files) else source
        return partial(load_bytes, **asdict(self._settings)), contents

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __copy__(self) -> Model:
        return self

    def __repr__(self) -> str:
        inputs, outputs = ([each.name for each in side] for side in (self.inputs, self.outputs))
        return f"<oar.Model from {inputs} to {outputs}>"


def load(path: StrPath, *, params: StrPath | None = None, **options: Unpack[Options]) -> Model:
    """Loads a program file of any generation, given itself, its folder, or its name's prefix.

    params: the combined weights file, or a folder of one file each. Default: by the program.
    fetch: the variables to return, intermediates included. Default: the program's results.
    place: "cpu", "cuda" or "cuda:N".
    optimize: False runs every op as written.
    allow_tf32: lets a GPU round the operands of products and convolutions to TF32.
    max_memory: bytes for the weights and any one session. 0 is all there is.
    any_feed_dims: lets a feed's dims differ from the declared ones, as Paddle Inference does.
    for_test: runs the forward part of a training program.
    plugins: shared libraries with more operators.
    """
    settings = _Settings(**options)
    native = _native.load(os.fspath(path), *settings.native(params))
    files = _Files(Path(path).absolute(), Path(params).absolute() if params else None)
    return Model(native, files, settings)


def load_bytes(program: bytes, params: bytes = b"", **options: Unpack[Options]) -> Model:
    """The same from the contents of a program file and its combined weights file.

    The model keeps them, so that it can be pickled.
    """
    settings = _Settings(**options)
    contents = bytes(memoryview(program)), bytes(memoryview(params))
    return Model(_native.load_bytes(*contents, *settings.native(None)), contents, settings)


def check(
    path: StrPath, *, params: StrPath | None = None, **options: Unpack[Options]
) -> CheckReport:
    """All that is wrong with a model, without running it. Raises only if there is no program."""
    return CheckReport(*_native.check(os.fspath(path), *_Settings(**options).native(params)))


class Session(_native.Session):
    """The working memory and threads of one caller.

    For parallel requests, give each thread its own session on the same model: a second thread
    that enters a running one gets an Error. `threads` defaults to the CPUs that the process may
    use. The child of a fork may go on using an idle session.
    """

    def __init__(self, model: Model, *, threads: int = 0) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"a session needs a model from oar.load, not {model!r}")
        super().__init__(model._native, threads)
        self.model = model
