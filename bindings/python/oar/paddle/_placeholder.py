"""Stands for every name of Paddle's that oar does not supply.

Clients import layers, optimisers and data loaders that inference never uses. They subclass them,
decorate with them and make default arguments of them, all while they are being imported. So a
placeholder is a class that allows those things during an import, and raises on any other use.
"""

from __future__ import annotations

import inspect
import traceback
from abc import ABCMeta
from typing import Any, NoReturn

from .._errors import Error, ErrorCode


def _is_importing() -> bool:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "importlib._bootstrap" in modules


class Placeholder(ABCMeta):
    _paddle_name: str

    def _refuse(cls, *_: object, **__: object) -> NoReturn:
        message = f"{cls._paddle_name} needs Paddle itself: oar runs saved programs only"
        raise Error(message, ErrorCode.UNSUPPORTED)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return placeholder(f"{cls._paddle_name}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if not _is_importing():
            cls._refuse()
        decorates = len(args) == 1 and not kwargs and inspect.isfunction(args[0])
        return args[0] if decorates else placeholder(cls._paddle_name)

    __iter__ = __len__ = __getitem__ = __float__ = __int__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __enter__ = __exit__ = _refuse

    def __bool__(cls) -> bool:
        return True


def placeholder(name: str) -> Placeholder:
    return Placeholder(name.rpartition(".")[2], (), {"_paddle_name": name})
