# Of two fusions that end in the same op, the earlier here wins.
oar_ops(
  add_layer_norm.cc
  folded_heads.cc # Prepares for the next.
  attention.cc
  convolve_parts.cc
  deformable_attention.cc
  fold_padding.cc
  gated_shortcut.cc
  gather_first.cc
  gelu.cc
  hoist_epilogue.cc
  layer_norm.cc
  masked_softmax.cc
  merge_linear.cc
  mish.cc
  parallel_branches.cc
  project_before_resize.cc
  project_tokens.cc
  repeated_heads.cc
  silu.cc)

oar_sources(
  join_heads.cc
  linear_layers.cc)
