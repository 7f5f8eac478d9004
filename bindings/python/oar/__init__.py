"""Runs PaddlePaddle's saved programs.

>>> model = oar.load("ocr_det/")
>>> (scores,) = oar.Session(model).run({"x": image})

For code that was written against Paddle Inference, see `oar.paddle`.
"""

from . import _native
from ._arrays import LoDArray
from ._builder import NameScope, Variable, zeros
from ._descriptions import (
    OpDescription,
    ProgramDescription,
    describe_op,
    describe_program,
    op_types,
    program_text,
)
from ._errors import Error, ErrorCode
from ._model import CheckReport, Model, Session, VariableInfo, check, load, load_bytes

__version__ = _native.version()

__all__ = [
    "CheckReport",
    "Error",
    "ErrorCode",
    "LoDArray",
    "Model",
    "NameScope",
    "OpDescription",
    "ProgramDescription",
    "Session",
    "Variable",
    "VariableInfo",
    "check",
    "describe_op",
    "describe_program",
    "load",
    "load_bytes",
    "op_types",
    "program_text",
    "zeros",
]
