"""paddle.inference.Config."""

from __future__ import annotations

import copy
import enum
import os
from collections.abc import Callable
from typing import Any

import oar

from .. import _native


class PrecisionType(enum.IntEnum):
    """Accepted for Paddle's sake. oar computes in the dtypes that the program has."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


# These tune Paddle, and change no result here.
_ACCEPTED = """
    delete_pass disable_mkldnn_fc_passes disable_onednn_fc_passes enable_cinn enable_custom_passes
    enable_low_precision_io enable_mkldnn_bfloat16 enable_onednn_bfloat16 enable_memory_optim
    enable_new_executor enable_ort_optimization enable_profile enable_save_optim_model
    exp_disable_mixed_precision_ops exp_enable_mixed_precision_ops exp_enable_use_cutlass
    set_bfloat16_op set_mkldnn_cache_capacity set_mkldnn_op set_onednn_cache_capacity set_onednn_op
    set_optim_cache_dir set_optimization_level switch_ir_debug use_optimized_model
    enable_openvino_engine""".split()  # noqa: SIM905

# So do these, but each can be read back: the getter, its default, and what turns it on and off.
_SWITCHES = [
    ("mkldnn_enabled", False, "enable_mkldnn", "disable_mkldnn"),
    ("onednn_enabled", False, "enable_onednn", "disable_onednn"),
    ("mkldnn_int8_enabled", False, "enable_mkldnn_int8", None),
    ("onednn_int8_enabled", False, "enable_onednn_int8", None),
    ("onnxruntime_enabled", False, "enable_onnxruntime", "disable_onnxruntime"),
    ("glog_info_disabled", False, "disable_glog_info", None),
    ("ir_optim", True, "switch_ir_optim", None),
    ("new_ir_enabled", False, "enable_new_ir", None),
    ("specify_input_name", False, "switch_specify_input_names", None),
    ("use_feed_fetch_ops_enabled", True, "switch_use_feed_fetch_ops", None),
    ("tensorrt_engine_enabled", False, None, None),
    ("use_xpu", False, None, None),
]

# What oar lacks, and the calls that ask for it.
_REFUSED = {
    "TensorRT": """
        collect_shape_range_info enable_tensorrt_dla enable_tensorrt_engine
        enable_tensorrt_explicit_quantization enable_tensorrt_inspector enable_tensorrt_memory_optim
        enable_tensorrt_varseqlen enable_tuned_tensorrt_dynamic_shape exp_disable_tensorrt_ops
        set_tensorrt_optimization_level set_trt_dynamic_shape_info""",
    "XPU": "enable_xpu set_xpu_config set_xpu_device_id",
    "IPU": "enable_ipu load_ipu_config set_ipu_config set_ipu_custom_info",
    "custom devices": "enable_custom_device",
}


class _PassBuilder:
    """Paddle's list of passes, which is empty here."""

    def all_passes(self) -> list[str]:
        return []

    def _ignore(self, *_: object) -> None:
        pass

    append_pass = delete_pass = insert_pass = set_passes = turn_on_debug = _ignore


class Config:
    """Which model a predictor runs, and where.

    Config(program, params), Config(folder), Config(folder, prefix), or a copy of another.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: Any = None, params: Any = None) -> None:
        self._folder = self._program = self._params = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._gpu: int | None = None
        self._threads = 1
        self._switches: dict[str, bool] = {}
        if isinstance(model, Config):
            vars(self).update(copy.deepcopy(vars(model)))
        elif model is not None:
            self.set_model(model, params)

    def set_model(self, model: Any, params: Any = None) -> None:
        self._folder = self._program = self._params = ""
        self._buffers = None
        if params is None:
            self._folder = os.fspath(model)
        elif os.path.isdir(model):
            self._program = os.path.join(model, params)
        else:
            self._program, self._params = os.fspath(model), os.fspath(params)

    def set_prog_file(self, path: Any) -> None:
        self._program = os.fspath(path)

    def set_params_file(self, path: Any) -> None:
        self._params = os.fspath(path)

    def set_model_buffer(
        self, program: bytes, program_size: int, params: bytes, params_size: int
    ) -> None:
        self._buffers = program[:program_size], params[:params_size]

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._params

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 0,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        self._gpu = device_id

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """A predictor takes this many, but no more than there are CPUs. The default is 1."""
        self._threads = threads

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def pass_builder(self) -> _PassBuilder:
        return _PassBuilder()

    def summary(self) -> str:
        model = "in memory" if self._buffers else self._program or self._folder
        return f"oar {oar.__version__}\nmodel: {model}\nplace: {self._place()}\n"

    def _place(self) -> str:
        return "cpu" if self._gpu is None else f"cuda:{self._gpu}"

    def _session_threads(self) -> int:
        return max(1, min(self._threads, _native.default_threads()))

    def _load(self) -> oar.Model:
        if self._buffers:
            return oar.load_bytes(*self._buffers, place=self._place(), any_feed_dims=True)
        if not (path := self._program or self._folder):
            raise oar.Error("the config names no model")
        return oar.load(path, params=self._params, place=self._place(), any_feed_dims=True)


def _accept(self: Config, *_: object, **__: object) -> None:
    """Tunes Paddle, and changes nothing here."""


def _refusal(call: str, lacking: str) -> Callable[..., None]:
    def refuse(self: Config, *_: object, **__: object) -> None:
        message = f"Config.{call}: oar does not support {lacking}; it runs on the CPU and on CUDA"
        raise oar.Error(message, oar.ErrorCode.UNSUPPORTED)

    return refuse


def _add_switch(getter: str, default: bool, turn_on: str | None, turn_off: str | None) -> None:
    def switch(self: Config, x: object = True) -> None:
        self._switches[getter] = x not in (False, 0)

    setattr(Config, getter, lambda self: self._switches.get(getter, default))
    if turn_on:
        setattr(Config, turn_on, switch)
    if turn_off:
        setattr(Config, turn_off, lambda self: switch(self, False))


for _call in _ACCEPTED:
    setattr(Config, _call, _accept)
for _switch in _SWITCHES:
    _add_switch(*_switch)
for _lacking, _calls in _REFUSED.items():
    for _call in _calls.split():
        setattr(Config, _call, _refusal(_call, _lacking))
