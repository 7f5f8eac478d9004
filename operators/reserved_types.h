// The op types that no caller may register: those of version 0.1. The list never grows, since a
// plug-in or a host may already supply any op that oar gains later.
#pragma once

#include <string_view>

namespace oar {

// In alphabetical order, with a space after each.
inline constexpr std::string_view kReservedTypes =
    "abs acos acosh addmm affine_channel anchor_generator arg_max arg_min argsort asin asinh "
    "assign assign_value atan atan2 atanh batch_norm bicubic_interp bicubic_interp_v2 "
    "bilinear_interp bilinear_interp_v2 bitwise_and bitwise_not bitwise_or bitwise_xor bmm "
    "box_clip box_coder brelu broadcast_tensors cast ceil celu channel_shuffle clip concat "
    "conditional_block conditional_block_infer conv2d conv2d_transpose conv3d cos cos_sim cosh "
    "create_array crf_decoding crop crop_tensor ctc_align cumprod cumsum data_norm "
    "density_prior_box depthwise_conv2d depthwise_conv2d_transpose digamma dot dropout einsum "
    "elementwise_add elementwise_div elementwise_floordiv elementwise_fmax elementwise_fmin "
    "elementwise_heaviside elementwise_max elementwise_min elementwise_mod elementwise_mul "
    "elementwise_pow elementwise_sub elu equal equal_all erf erfinv exp expand expand_as "
    "expand_as_v2 expand_v2 expm1 eye fc fill fill_any_like fill_constant "
    "fill_constant_batch_size_like fill_zeros_like fill_zeros_like2 flatten flatten2 "
    "flatten_contiguous_range flip floor frobenius_norm gather gather_nd gaussian_random gelu "
    "greater_equal greater_than grid_sampler group_norm gru gru_unit hard_shrink hard_sigmoid "
    "hard_swish im2sequence increment index_put index_sample index_select instance_norm "
    "iou_similarity is_empty isfinite isfinite_v2 isinf isinf_v2 isnan isnan_v2 kthvalue "
    "layer_norm leaky_relu less_equal less_than lgamma linear_interp linear_interp_v2 linspace "
    "lod_array_length lod_reset log log10 log1p log2 log_softmax logical_and logical_not "
    "logical_or logical_xor logit logsigmoid logsumexp lookup_table lookup_table_v2 lrn lstm "
    "lstm_unit masked_select matmul matmul_v2 matrix_nms max_pool2d_with_index maxout mean "
    "meshgrid mish mul multiclass_nms multiclass_nms2 multiclass_nms3 mv nearest_interp "
    "nearest_interp_v2 nms norm not_equal one_hot one_hot_v2 p_norm pad pad2d pad3d pixel_shuffle "
    "pixel_unshuffle pool2d pool3d pow prelu prior_box put_along_axis randint range "
    "read_from_array reciprocal reduce_all reduce_amax reduce_amin reduce_any reduce_max "
    "reduce_mean reduce_min reduce_prod reduce_sum relu relu6 repeat_interleave reshape reshape2 "
    "reverse rnn roi_align roll round row_conv rsqrt scale scatter scatter_nd_add select_input "
    "select_output selu sequence_concat sequence_conv sequence_enumerate sequence_erase "
    "sequence_expand sequence_expand_as sequence_mask sequence_pad sequence_pool sequence_reshape "
    "sequence_reverse sequence_slice sequence_softmax sequence_unpad set_value shape shape64 "
    "share_data shuffle_channel sigmoid sign silu sin sinh size slice soft_relu softmax softplus "
    "softshrink softsign space_to_depth split sqrt square squared_l2_norm squeeze squeeze2 stack "
    "stanh strided_slice sum swish sync_batch_norm take_along_axis tan tanh tanh_shrink "
    "tensor_array_to_tensor thresholded_relu tile top_k top_k_v2 transpose transpose2 tril_triu "
    "trunc truncated_gaussian_random unbind unfold uniform_random unsqueeze unsqueeze2 unstack "
    "viterbi_decode where where_index while write_to_array yolo_box zero_initializer ";

}  // namespace oar
