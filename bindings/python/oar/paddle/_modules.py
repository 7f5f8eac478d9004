"""The modules under `paddle`: the names that work, and a placeholder for every other."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _device, _fluid, inference
from ._placeholder import placeholder


def _exported(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def _ignore(*_: object, **__: object) -> None:
    """For calls that set up Paddle's own machinery."""


def _try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    return importlib.import_module(module_name)


class _NoGrad(contextlib.ContextDecorator, contextlib.nullcontext[None]):
    pass


_VERSION = inference.PADDLE_VERSION
_SETUP = "enable_static", "disable_static", "disable_signal_handler", "set_flags"
_CORE = {**_exported(_device), **_exported(_fluid)}
_FLUID = {**_exported(_device), "Executor": _fluid.Executor, "require_version": _ignore}

_NAMES: dict[str, dict[str, Any]] = {
    "paddle": {
        "__version__": _VERSION,
        "no_grad": _NoGrad,
        **dict.fromkeys(_SETUP, _ignore),
        **_exported(_device),
    },
    "paddle.inference": _exported(inference),
    "paddle.device": {**_exported(_device), "synchronize": _ignore},
    "paddle.device.cuda": {
        "device_count": _device.gpu_count,
        "empty_cache": _ignore,
        "synchronize": _ignore,
    },
    "paddle.distributed": {
        "get_rank": lambda group=None: 0,
        "get_world_size": lambda group=None: 1,
    },
    "paddle.framework": {"use_pir_api": lambda: True},
    "paddle.utils": {"try_import": _try_import, "require_version": _ignore},
    "paddle.version": {
        "full_version": _VERSION,
        **dict(zip(("major", "minor", "patch"), _VERSION.split("."), strict=True)),
        # Paddle's way to say that it has none.
        "cuda": lambda: "False",
        "cudnn": lambda: "False",
    },
    "paddle.fluid": _FLUID,
    "paddle.fluid.core": _CORE,
    "paddle.base": _FLUID,
    "paddle.base.core": _CORE,
}


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.startswith("is_compiled_with_"):
            return lambda *_: False
        full_name = f"{self.__name__}.{name}"
        found = (
            importlib.import_module(full_name) if full_name in _NAMES else placeholder(full_name)
        )
        setattr(self, name, found)
        return found


class _Importer:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("paddle.") or not isinstance(sys.modules.get("paddle"), _Module):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_NAMES.get(module.__name__, {}))


def become_paddle() -> None:
    """Fills the `paddle` package that is being imported."""
    importer = _Importer()
    sys.meta_path.append(importer)
    sys.modules["paddle"].__class__ = _Module
    importer.exec_module(sys.modules["paddle"])
