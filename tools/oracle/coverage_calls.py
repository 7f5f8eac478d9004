"""How coverage.py calls each public function. A function's name alone picks its call.

A call takes the function and then its inputs, whose names choose them from FEEDS. A function that
is not listed here gets `pos`, and then `v` if it needs a second argument.

Run as a module, this exports them all into the folder that its argument names.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import paddle as P
import paddle.nn.functional as F

from .models_prepare import export_api, prepare_once

Call = Callable[..., Any]

# Settings, conversions to and from Python, and questions that are answered while exporting.
_NOT_OPS = """autocast as_tensor asarray batch broadcast_shape broadcast_shapes check_shape
    create_parameter disable_compat disable_signal_handler disable_static enable_compat
    enable_static finfo flops from_dlpack from_numpy grad iinfo in_dynamic_mode is_autocast_enabled
    is_complex is_floating_point is_grad_enabled is_integer is_tensor load manual_seed save seed
    summary to_dlpack to_tensor tolist"""


def _square(m: Any) -> Any:
    """A symmetric, positive definite matrix."""
    return P.matmul(m, m, transpose_y=True)


def _complex(x: Any) -> Any:
    return P.complex(x, x * 2 + 1)


def _labels(j: Any) -> Any:
    return j[:, 0]


def _signs(a: Any) -> Any:
    return a.astype("float32") * 2 - 1


def _unpooled(pool: Call, unpool: Call, x: Any) -> Any:
    return unpool(*pool(x, 2, return_mask=True), 2)


# Each key lists the functions that share a call.
_TENSOR: dict[str, Call] = {
    "acosh": lambda f, pos: f(pos + 1),
    "add_n cat concat concatenate stack column_stack dstack hstack row_stack vstack": (
        lambda f, x, y: f([x, y])
    ),
    "broadcast_tensors block_diag": lambda f, m, v: f([m, v]),
    "cartesian_prod meshgrid": lambda f, v, c: f([v, c]),
    "addmm": lambda f, m, c: f(c.unsqueeze(0), m, m.t(), 0.5, 2.0),
    "baddbmm": lambda f, seq: f(seq[..., :4], seq, seq.transpose([0, 2, 1]), 0.5, 2.0),
    "bmm": lambda f, seq: f(seq, seq.transpose([0, 2, 1])),
    "mm matmul": lambda f, m: f(m, m.t()),
    "mv inner kron": lambda f, m, v: f(m, v),
    "dot outer ger vecdot": lambda f, v: f(v, v + 1),
    "tensordot": lambda f, x, y: f(x, y, [[1, 2], [1, 2]]),
    "einsum": lambda f, x, m: f("bchw,kw->bkch", x, m),
    "cross": lambda f, m: [f(m[:, :3], m[:, 3:6]), f(m[:3], m[1:], 0)],
    "all any logical_not": lambda f, a: f(a),
    "logical_and logical_or logical_xor": lambda f, a, b: f(a, b),
    "bitwise_not bitwise_invert": lambda f, i: f(i),
    """bitwise_and bitwise_or bitwise_xor gcd lcm equal_all floor_divide floor_mod mod remainder
    isin""": lambda f, i, j: f(i, j),
    "bitwise_left_shift bitwise_right_shift": lambda f, i, j: [f(i, j), f(i, j, False)],
    "allclose isclose": lambda f, x, y: [f(x, x + y * 1e-7), f(x, y, 0.3, 0.1)],
    "atan2 gammainc gammaincc nextafter": lambda f, pos: f(pos, 1 - pos),
    "ldexp": lambda f, m, j: f(m, j),
    "lerp": lambda f, x, v, pos: [f(x, v, 0.3), f(x, v, pos)],
    "polygamma multigammaln": lambda f, pos: f(pos + 2, 2),
    "angle as_real imag real view_as_real": lambda f, x: f(_complex(x)),
    # Paddle 2's predictor cannot return complex numbers.
    "as_complex view_as_complex": lambda f, x: P.as_real(f(x[..., :2])),
    "complex polar": lambda f, x, y: P.as_real(f(x, y)),
    "conj": lambda f, x: P.as_real(f(_complex(x))),
    "cast": lambda f, x: f(x, "int32"),
    "clip clamp": lambda f, x: f(x, -0.5, 0.3),
    "rank": lambda f, size: f(size) + size,
    "increment": lambda f, c: f(c[:1] * 2),
    "nan_to_num nanmean nansum isnan isinf isfinite isneginf isposinf": (
        lambda f, i: f(i.astype("float32").log())
    ),
    "median nanmedian": lambda f, x, m: [f(x), f(x, 1), f(m[:3], 0, keepdim=True)],
    "quantile nanquantile": lambda f, x: [f(x, 0.3), f(x, [0.2, 0.9], 1)],
    "mode": lambda f, i: f(i, 1),
    "kthvalue topk": lambda f, x: f(x, 2, 1),
    "cumprod": lambda f, x: f(x, 1),
    "cummax cummin logcumsumexp": lambda f, x: [f(x), f(x, 1)],
    "unique": lambda f, i, j: [f(i, True, True, True), f(j[:, :2], True, True, True, 0)],
    "unique_consecutive": lambda f, j: [f(j, True, True), f(j[:1], True, True, 1)],
    "searchsorted": lambda f, m, x: [f(m.sort(), m * 2), f(m[0].sort(), x, True, True)],
    "bucketize": lambda f, x, v: f(x, v.sort()),
    "bincount": lambda f, j, v: [f(j[0]), f(j[0], v, 6)],
    "histogram": lambda f, x: [f(x, 5), f(x, 4, -1, 1)],
    "histogramdd": lambda f, m: f(m[:, :2], 3),
    "dist": lambda f, x, v: [f(x, v), f(x, v, 1), f(x, v, float("inf")), f(x, v, 0)],
    "cdist": lambda f, m, x: [f(m, x[0, 0]), f(m, x[0, 0], 1.0)],
    "pdist t": lambda f, m: f(m),
    "renorm": lambda f, x: f(x, 2.0, 1, 7.0),
    "reduce_as": lambda f, x, v: f(x, v),
    "combinations vander": lambda f, c: f(c),
    "diag diagflat": lambda f, v, m: [f(v), f(v, -2), f(m, 1)],
    "diag_embed diagonal trace": lambda f, x: [f(x), f(x, 1, 1, 3)],
    "diagonal_scatter": lambda f, m, c: f(m, c, 1),
    "tril_indices triu_indices": lambda f, n: [f(3, 4, 1) + n, f(4, 3, -1)],
    "arange range": lambda f, n: f(1, n * 3, 2),
    "eye": lambda f, c: f(3, 4) + c,
    "linspace logspace": lambda f, v: f(0, 1, 8) + v,
    "ones zeros": lambda f, size: f(size),
    "full": lambda f, size: f(size, 2.5),
    "full_like": lambda f, x: f(x, 2.5),
    "broadcast_to expand": lambda f, v: f(v, [3, 8]),
    "expand_as": lambda f, v, m: f(v, m),
    "view_as": lambda f, m: f(m, m.t()),
    "reshape view": lambda f, x: f(x, [8, -1]),
    "unflatten": lambda f, x: f(x, 2, [2, 3]),
    "as_strided": lambda f, x: f(x, [3, 4], [9, 2], 0),
    "unfold": lambda f, x: f(x, 2, 3, 2),
    "chunk split dsplit hsplit vsplit tensor_split": lambda f, x: f(x, 2),
    "flip reverse roll unsqueeze repeat_interleave": lambda f, x: f(x, 2),
    "tile": lambda f, m: f(m, [2, 1, 3]),
    "transpose permute": lambda f, x: f(x, [0, 2, 3, 1]),
    "moveaxis swapaxes swapdims": lambda f, x: f(x, 0, 2),
    "crop": lambda f, m: f(m, [2, 3], [1, 2]),
    "narrow": lambda f, x: f(x, 2, 1, 3),
    "slice": lambda f, x: f(x, [1, 3], [1, 2], [3, -1]),
    "strided_slice": lambda f, x: f(x, [1, 3], [1, 7], [3, 2], [1, -2]),
    "slice_scatter": lambda f, m: f(m, m[:, :3] * 2, [1], [1], [7], [2]),
    "select_scatter": lambda f, m, c: f(m, c, 1, 2),
    "gather index_select take": lambda f, m, ids: f(m, ids),
    "gather_nd index_sample": lambda f, m, j: f(m, j[:, :2]),
    "take_along_axis take_along_dim": lambda f, m, j: f(m, j, 1),
    "put_along_axis": lambda f, m, j: f(m, j[:, :1], m[:, :1] * 2, 1),
    "index_add": lambda f, m, ids: f(m, ids, 1, m[:, :3]),
    "index_fill": lambda f, m, ids: f(m, ids, 1, 2.5),
    "index_put": lambda f, m, ids, v: f(m, (ids,), v),
    "scatter": lambda f, m, ids: f(m, ids, m[:3] * 2),
    "scatter_add": lambda f, m, j: f(m, 1, j, m * 2),
    "scatter_reduce": lambda f, m, j: f(m, 1, j, m * 2, "amax"),
    "scatter_nd": lambda f, m, ids: f(ids.unsqueeze(1), m[:3], [5, 8]),
    "scatter_nd_add": lambda f, m, ids: f(m, ids.unsqueeze(1), m[:3]),
    "masked_fill": lambda f, m, a: f(m, a, -3.0),
    "masked_scatter": lambda f, m, a, x: f(m, a, x),
    "masked_select": lambda f, m, a: f(m, a),
    "multiplex": lambda f, m, j: f([m, m * 2, m * 3, m * 4], j[:, :1].astype("int32")),
    "where": lambda f, a, m, v: f(a, m, v),
    "shard_index": lambda f, j: f(j[:, :1], 4, 2, 1),
    # Where the elements are arbitrary, only the shape is compared.
    "empty rand randn standard_normal uniform": lambda f, size: P.shape(f(size)),
    "bernoulli empty_like poisson rand_like randn_like standard_gamma": (
        lambda f, pos: P.shape(f(pos))
    ),
    "normal log_normal": lambda f, size: P.shape(f(0.0, 1.0, size)),
    "randint": lambda f, size: P.shape(f(0, 5, size)),
    "randint_like": lambda f, i: P.shape(f(i, 0, 5)),
    "randperm": lambda f, n: f(5).sort() + n,
    "binomial": lambda f, pos: P.shape(f(P.full_like(pos, 5), pos)),
    "multinomial": lambda f, pos: P.shape(f(pos[0, 0], 2)),
}

_LINALG: dict[str, Call] = {
    "cholesky cholesky_inverse det slogdet inv eigvalsh matrix_exp cond": (
        lambda f, m: f(_square(m / 3))
    ),
    "corrcoef cov matrix_rank pinv svdvals lu": lambda f, m: f(m),
    # Vectors are defined only up to their signs.
    "eig eigh qr svd": lambda f, m: [part.abs() for part in f(_square(m))],
    "eigvals": lambda f, m: f(_square(m)).abs(),
    "pca_lowrank svd_lowrank": lambda f, m: P.shape(f(m, 2)[1]),
    "matrix_power": lambda f, m: [f(_square(m), 3), f(_square(m), -2), f(_square(m), 0)],
    "solve triangular_solve lstsq": lambda f, m: f(_square(m), m),
    "cholesky_solve": lambda f, m: f(m, _square(m)),
    "lu_unpack": lambda f, m: f(*P.linalg.lu(m)),
    "lu_solve": lambda f, m: f(m, *P.linalg.lu(_square(m))),
    "householder_product": lambda f, m, c: f(m.t(), c),
    "ormqr": lambda f, m, c: f(m[:, :4], c, m),
    "multi_dot": lambda f, m, v: f([m.t(), m, v]),
    "norm vector_norm": lambda f, x: [f(x), f(x, 1, 1), f(x, float("inf"), -1, True)],
}

_FUNCTIONAL: dict[str, Call] = {
    "adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d max_pool1d": lambda f, seq: f(seq, 2),
    "adaptive_avg_pool2d adaptive_max_pool2d avg_pool2d max_pool2d": lambda f, x: f(x, 2),
    "adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d max_pool3d": lambda f, vol: f(vol, 2),
    "lp_pool1d": lambda f, seq: f(seq, 2.0, 2),
    "lp_pool2d": lambda f, x: f(x, 2.0, 2),
    "fractional_max_pool2d": lambda f, x: f(x, 3, random_u=0.3),
    "fractional_max_pool3d": lambda f, vol: f(vol, 2, random_u=0.3),
    "max_unpool1d": lambda f, seq: _unpooled(F.max_pool1d, f, seq),
    "max_unpool2d": lambda f, x: _unpooled(F.max_pool2d, f, x),
    "max_unpool3d": lambda f, vol: _unpooled(F.max_pool3d, f, vol[:, :, :2, :, :4]),
    "conv1d conv1d_transpose": lambda f, seq, w: f(seq, w[..., 0]),
    "conv2d conv2d_transpose": lambda f, x, w: f(x, w),
    "conv3d conv3d_transpose": lambda f, vol, w: f(vol, w.unsqueeze(2)),
    """channel_shuffle pixel_shuffle pixel_unshuffle maxout group_norm local_response_norm
    temporal_shift unfold""": lambda f, x: f(x, 2),
    "fold": lambda f, seq: f(seq, [3, 4], 2),
    "affine_grid": lambda f, seq: f(seq[:, :2, :3], [2, 1, 3, 4]),
    "grid_sample": lambda f, x, y: f(x, y[..., :2]),
    "interpolate upsample": lambda f, x: f(x, [9, 5], mode="bilinear"),
    "pad zeropad2d": lambda f, x: f(x, [1, 2, 0, 1]),
    "dropout dropout2d alpha_dropout feature_alpha_dropout rrelu": (
        lambda f, x: f(x, training=False)
    ),
    "dropout1d": lambda f, seq: f(seq, training=False),
    "dropout3d": lambda f, vol: f(vol, training=False),
    "gumbel_softmax": lambda f, x: f(x).sum(-1),
    "batch_norm": lambda f, x, c: f(x, c * 1, c * c + 1, c + 2, c - 1),
    "instance_norm": lambda f, x, c: f(x, weight=c, bias=c + 1),
    "prelu": lambda f, x, c: f(x, c),
    "layer_norm rms_norm": lambda f, x, v: f(x, [8], v),
    "linear": lambda f, x, m, c: f(x, m.t(), c),
    "bilinear": lambda f, m, x: f(m[:, :6], m, x[0]),
    "embedding": lambda f, j, m: f(j, m),
    "one_hot": lambda f, j: f(j, 5),
    "sequence_mask": lambda f, ids: f(ids),
    "gather_tree": lambda f, i, j: f(i.reshape([4, 2, 4]), j.reshape([4, 2, 4])),
    "scaled_dot_product_attention": lambda f, x, y: f(x, y, y),
    """binary_cross_entropy binary_cross_entropy_with_logits cosine_similarity kl_div l1_loss
    mse_loss multi_label_soft_margin_loss pairwise_distance poisson_nll_loss sigmoid_focal_loss
    smooth_l1_loss square_error_cost""": lambda f, pos: f(pos[0, 0], pos[1, 1]),
    "log_loss": lambda f, pos: f(pos[0, 0, :, :1], pos[1, 1, :, :1]),
    "cross_entropy multi_margin_loss nll_loss": lambda f, m, j: f(m, _labels(j)),
    "softmax_with_cross_entropy dice_loss": lambda f, m, j: f(m, j[:, :1]),
    "multi_label_margin_loss": lambda f, m, j: f(m, j),
    "hinge_embedding_loss soft_margin_loss": lambda f, m, a: f(m, _signs(a)),
    "cosine_embedding_loss": lambda f, m, a: f(m, m + 1, _signs(a)[:, 0]),
    """gaussian_nll_loss margin_ranking_loss triplet_margin_loss
    triplet_margin_with_distance_loss""": lambda f, x, y, pos: f(x, y, pos),
    "npair_loss": lambda f, m, c: f(m, m + 1, c),
    "ctc_loss": lambda f, seq, j, n: f(
        seq.transpose([2, 0, 1]), j[:2, :2].astype("int32"), n.tile([2]) * 3, n.tile([2])
    ),
    "rnnt_loss": lambda f, x, j, size: f(x, j[:2, :5].astype("int32"), size, size + 1),
    "hsigmoid_loss": lambda f, m, j: f(m, _labels(j), 5, m * 2),
    "class_center_sample": lambda f, j: P.shape(f(_labels(j), 9, 6)[0]),
    "adaptive_log_softmax_with_loss": lambda f, m, j: f(
        m, _labels(j), m[:3].t(), [[m.t(), m[:, :2]]], [2, 4]
    ),
}

# Paddle has these for GPUs alone, so it cannot give a result to compare with.
_GPU_ONLY = """flash_attention_v3_varlen flash_attn_qkvpacked flash_attn_varlen_qkvpacked
    flashmask_attention fp8_fp8_half_gemm_fused margin_cross_entropy moe_permute moe_unpermute
    sparse_attention"""


def _by_name(*tables: dict[str, Call]) -> dict[str, Call]:
    return {name: call for table in tables for key, call in table.items() for name in key.split()}


def _usual_call(function: Call) -> Call:
    parameters = inspect.signature(function).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    return (lambda f, pos, v: f(pos, v)) if len(needed) > 1 else (lambda f, pos: f(pos))


def programs() -> Iterator[tuple[str, Call]]:
    """Each public function's full name, and its call. Those that end in _ export as their twins."""
    left_out = (_NOT_OPS + " " + _GPU_ONLY).split()
    for module, calls in (
        (P, _by_name(_FUNCTIONAL, _TENSOR)),
        (P.linalg, _by_name(_TENSOR, _LINALG)),
        (F, _by_name(_FUNCTIONAL)),
    ):
        for name in sorted(set(module.__all__).difference(left_out)):
            function = getattr(module, name)
            is_setting = name.startswith(("get_", "set_"))
            if inspect.isroutine(function) and not name.endswith("_") and not is_setting:
                call = calls.get(name) or _usual_call(function)
                yield f"{module.__name__}.{name}", partial(call, function)


if __name__ == "__main__":
    for name, call in programs():
        prepare_once(partial(export_api, call), Path(sys.argv[1]).resolve() / name)
