#include "framework/formats/pir/op_table.h"

#include "oar/error.h"

namespace oar::pir {
namespace {

// The Rule for one or more ops, with spaces between the items of each list. An op also has a form
// with a trailing _, which overwrites its first operand unless a row of its own says otherwise.
struct Row {
  std::string_view names;
  std::string_view legacy;          // A * stands for the name.
  std::string_view operands = "X";  // A leading & marks the one that is overwritten.
  std::string_view results = "Out";
  std::string_view edits = {};
};

constexpr std::string_view kToReduce = "axis>dim keepdim>keep_dim";

constexpr Row kRows[] = {
    // Fills. Paddle 3's `fill` is not the legacy op of that name.
    {"full", "fill_constant", ""},
    {"full_", "fill_constant", "&-"},
    {"zeros", "fill_constant", ""},
    {"ones", "fill_constant", "", "Out", "value=1"},
    {"empty", "fill_constant", "@shape"},
    {"full_with_tensor", "fill_constant", "@value @shape"},
    {"full_batch_size_like", "fill_constant_batch_size_like", "Input"},
    {"full_like fill", "fill_any_like", "X @value"},
    {"zeros_like empty_like", "fill_any_like"},
    {"ones_like", "fill_any_like", "X", "Out", "value=1"},
    {"assign_value", "*", ""},
    {"assign_value_", "assign_value", "&-"},
    {"uniform", "uniform_random", "@shape @min @max"},
    {"gaussian", "gaussian_random", "@shape"},
    {"truncated_gaussian_random", "*", ""},
    {"randint", "*", "@shape"},
    {"arange", "range", "Start End Step"},
    {"linspace", "*", "Start Stop Num"},
    {"eye", "*", "@num_rows @num_columns"},

    // Functions of each element.
    {"abs acos acosh asin asinh atan atanh ceil cos cosh digamma erf erfinv exp expm1 floor "
     "lgamma log log10 log1p log2 logit reciprocal rsqrt sign sin sinh sqrt square tan tanh trunc "
     "logical_not bitwise_not celu elu gelu logsigmoid relu relu6 selu sigmoid silu soft_relu "
     "softplus softsign stanh swish tanh_shrink thresholded_relu",
     "*"},
    {"isfinite isinf isnan", "*_v2"},
    {"round", "*", "X", "Out", "ties_to_even=1"},
    {"hardshrink", "hard_shrink"},
    {"hardsigmoid", "hard_sigmoid"},
    {"hardswish", "hard_swish"},
    {"hardtanh", "brelu"},
    {"leaky_relu", "*", "X", "Out", "negative_slope>alpha"},
    {"mish", "*", "X", "Out", "lambda>threshold"},
    {"softshrink", "*", "X", "Out", "threshold>lambda"},
    {"pow", "*", "X", "Out", "y>factor"},
    {"scale", "*", "X @scale"},
    {"clip", "*", "X @min @max"},
    {"cast", "*", "X", "Out", "dtype>out_dtype"},
    {"increment", "*", "X", "Out", "value>step"},

    // Functions of two or more tensors.
    {"add", "elementwise_add", "X Y"},
    {"subtract", "elementwise_sub", "X Y"},
    {"multiply", "elementwise_mul", "X Y"},
    {"divide", "elementwise_div", "X Y"},
    {"maximum", "elementwise_max", "X Y"},
    {"minimum", "elementwise_min", "X Y"},
    {"remainder", "elementwise_mod", "X Y"},
    {"floor_divide", "elementwise_floordiv", "X Y"},
    {"fmax fmin heaviside", "elementwise_*", "X Y"},
    {"elementwise_pow equal not_equal less_than less_equal greater_than greater_equal equal_all "
     "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor",
     "*", "X Y"},
    {"atan2", "*", "X1 X2"},
    {"add_n", "sum"},
    {"where", "*", "Condition X Y"},
    {"where_", "where", "Condition &X Y"},
    {"masked_fill", "where", "Y Condition X"},

    // Reductions. Paddle 3's `sum` and `mean` are not the legacy ops of those names.
    {"sum", "reduce_sum", "X @axis", "Out", "axis>dim keepdim>keep_dim dtype>out_dtype"},
    {"mean max min prod", "reduce_*", "X @axis", "Out", kToReduce},
    {"all any amax amin", "reduce_*", "X", "Out", kToReduce},
    {"frobenius_norm", "*", "X @axis", "Out", kToReduce},
    {"mean_all", "mean"},
    {"logsumexp p_norm norm squared_l2_norm cumprod", "*"},
    {"cumsum", "*", "X @axis"},
    {"argmax", "arg_max", "X @axis"},
    {"argmin", "arg_min", "X @axis"},
    {"topk", "top_k_v2", "X @k", "Out Indices"},
    {"argsort kthvalue", "*", "X", "Out Indices"},

    // Shapes and copies.
    {"shape shape64", "*", "Input"},
    {"numel", "size", "Input"},
    {"is_empty", "*"},
    {"assign assign_array share_data", "assign"},
    {"assign_out_", "assign", "X &-"},
    {"memcpy memcpy_d2h memcpy_h2d shadow_feed", "assign", "X", "Out", "-dst_place_type"},
    {"reshape legacy_reshape", "reshape2", "X @shape"},
    {"squeeze unsqueeze", "*2", "X @axes"},
    {"flatten", "flatten_contiguous_range"},
    {"transpose", "*2", "X", "Out", "perm>axis"},
    {"concat", "*", "X @axis"},
    {"stack unstack", "*", "X", "Y"},
    {"split", "*", "X @sections @axis"},
    {"split_with_num", "split", "X @axis"},
    {"unbind meshgrid broadcast_tensors flip", "*"},
    {"pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel", "*"},
    {"reverse", "*", "X @axis"},
    {"roll", "*", "X @shifts"},
    {"expand", "*_v2", "X @shape"},
    {"expand_as", "*_v2", "X Y"},
    {"tile", "*", "X @repeat_times"},
    {"repeat_interleave", "*", "X", "Out", "repeats>Repeats axis>dim -output_size"},
    {"repeat_interleave_with_tensor_index", "repeat_interleave", "X RepeatsTensor", "Out",
     "axis>dim -output_size"},
    {"pad", "*", "X @pad_value"},
    {"pad3d", "*", "X @paddings", "Out", "pad_value>value"},
    {"crop", "crop_tensor", "X @shape @offsets"},
    {"tril", "tril_triu", "X", "Out", "lower=1"},
    {"triu", "tril_triu", "X", "Out", "lower=0"},

    // Indexing.
    {"slice", "*", "Input @starts @ends"},
    {"strided_slice", "*", "Input @starts @ends @strides"},
    {"set_value", "*", "Input @starts @ends @steps"},
    {"set_value_with_tensor", "set_value", "Input ValueTensor @starts @ends @steps"},
    {"gather", "*", "X Index @axis"},
    {"gather_nd index_sample", "*", "X Index"},
    {"index_select", "*", "X Index", "Out", "axis>dim"},
    {"take_along_axis", "*", "Input Index", "Result", "axis>Axis"},
    {"put_along_axis", "*", "Input Index Value", "Result",
     "axis>Axis reduce>Reduce include_self>Include_self"},
    {"scatter", "*", "X Ids Updates"},
    {"scatter_nd_add", "*", "X Index Updates"},
    {"index_put", "*", "x indices value", "out"},
    {"masked_select", "*", "X Mask", "Y"},
    {"nonzero", "where_index", "Condition"},
    {"one_hot", "*_v2", "X @depth"},

    // Layers.
    {"matmul", "*_v2", "X Y", "Out", "transpose_x>trans_x transpose_y>trans_y"},
    {"legacy_matmul", "matmul", "X Y", "Out", "transpose_x>transpose_X transpose_y>transpose_Y"},
    {"matmul_with_flatten", "mul", "X Y"},
    {"bmm dot", "*", "X Y"},
    {"mv", "*", "X Vec"},
    {"addmm", "*", "Input X Y", "Out", "alpha>Alpha beta>Beta"},
    {"einsum", "*", "Operands"},
    {"fc", "*", "Input W Bias"},
    {"conv2d depthwise_conv2d conv3d", "*", "Input Filter", "Output"},
    {"depthwise_conv2d_bias", "depthwise_conv2d", "Input Filter Bias", "Output"},
    {"conv2d_transpose depthwise_conv2d_transpose", "*", "Input Filter @output_size", "Output"},
    {"pool2d", "*", "X @ksize"},
    {"pool3d", "*", "X", "Out", "kernel_size>ksize"},
    {"unfold", "*", "X", "Y"},
    {"max_pool2d_with_index", "*", "X", "Out Mask", "kernel_size>ksize"},
    // What batch_norm_ overwrites is its statistics, and only in training.
    {"batch_norm batch_norm_ sync_batch_norm_", "batch_norm", "X Mean Variance Scale Bias", "Y",
     "data_format>data_layout"},
    {"layer_norm instance_norm", "*", "X Scale Bias", "Y"},
    {"group_norm", "*", "X Scale Bias", "Y", "data_format>data_layout"},
    {"affine_channel", "*", "X Scale Bias"},
    {"softmax log_softmax lrn maxout", "*"},
    {"prelu", "*", "X Alpha"},
    {"dropout", "*", "X Seed @p", "Out", "p>dropout_prob mode>dropout_implementation"},
    {"nearest_interp linear_interp bilinear_interp bicubic_interp", "*_v2",
     "X OutSize SizeTensor Scale", "Out", "data_format>data_layout"},
    {"grid_sample", "grid_sampler", "X Grid", "Output"},

    // Sequences.
    {"embedding", "lookup_table_v2", "Ids W"},
    {"lookup_table", "*", "W Ids"},
    {"rnn rnn_", "rnn", "Input PreState WeightList SequenceLength -", "Out - State"},
    {"lstm", "*", "Input H0 C0 Weight Bias", "Hidden Cell"},
    {"gru", "*", "Input H0 Weight Bias", "- - - Hidden"},
    {"gru_unit", "*", "Input HiddenPrev Weight Bias", "- - Hidden"},
    {"crf_decoding", "*", "Emission Transition Label Length", "ViterbiPath"},
    {"viterbi_decode", "*", "Input Transition Length", "Scores Path"},
    {"ctc_align", "*", "Input InputLength", "Output OutputLength"},
    {"sequence_mask", "*", "X @maxlen", "Y"},
    {"sequence_pool sequence_softmax", "*"},
    {"sequence_expand lod_reset", "*", "X Y"},
    {"sequence_conv", "*", "X PaddingData Filter", "Out",
     "context_length>contextLength context_start>contextStart context_stride>contextStride "
     "padding_trainable>paddingTrainable"},
    {"row_conv", "*", "X Filter"},
    {"im2sequence", "*", "X Y"},

    // Tensor arrays and branches.
    {"create_array", "*", ""},
    {"array_write_", "write_to_array", "&- X I"},
    {"array_read", "read_from_array", "X I"},
    {"array_length", "lod_array_length"},
    {"array_to_tensor", "tensor_array_to_tensor", "X", "Out OutIndex"},
    {"slice_array", "slice", "Input @starts @ends", "Out", "axes=0"},
    {"slice_array_dense", "slice", "Input @starts", "Out", "axes=0 ends=0"},
    {"select_input", "*", "Mask X X"},
    {"select_output", "*", "Mask X", "Out Out"},

    // Detection.
    {"prior_box", "*", "Input Image", "Boxes Variances"},
    {"anchor_generator", "*", "Input", "Anchors Variances"},
    {"box_coder", "*", "PriorBox PriorBoxVar TargetBox", "OutputBox"},
    {"box_clip", "*", "Input ImInfo", "Output"},
    {"yolo_box", "*", "X ImgSize", "Boxes Scores"},
    {"multiclass_nms3", "*", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"matrix_nms", "*", "BBoxes Scores", "Out Index RoisNum"},
    {"nms", "*", "Boxes", "KeepBoxesIdxs", "threshold>iou_threshold"},
    {"roi_align", "*", "X ROIs RoisNum"},
};

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.push_back(text.substr(start, text.find(' ', start) - start));
  }
  return words;
}

Rule RuleFor(const Row& row, std::string_view name) {
  Rule rule{std::string(row.legacy), Words(row.operands), Words(row.results), Words(row.edits)};
  if (const size_t star = rule.legacy.find('*'); star != std::string::npos) {
    rule.legacy.replace(star, 1, name);
  }
  for (size_t i = 0; i < rule.operands.size(); ++i) {
    if (!rule.operands[i].starts_with('&')) continue;
    rule.operands[i].remove_prefix(1);
    rule.overwritten = i;
  }
  return rule;
}

Rules MakeRules() {
  Rules rules;
  for (const Row& row : kRows) {
    for (const std::string_view name : Words(row.names)) {
      Rule rule = rules[StrCat("pd_op.", name)] = RuleFor(row, name);
      if (name.ends_with('_') || rule.operands.empty()) continue;
      rule.overwritten = 0;
      rules.try_emplace(StrCat("pd_op.", name, '_'), std::move(rule));
    }
  }
  return rules;
}

}  // namespace

const Rules& AllRules() {
  static const Rules kRules = MakeRules();
  return kRules;
}

const Rule* FindRule(std::string_view name) {
  const auto found = AllRules().find(name);
  return found != AllRules().end() ? &found->second : nullptr;
}

}  // namespace oar::pir
