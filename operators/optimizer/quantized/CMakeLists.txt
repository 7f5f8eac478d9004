oar_ops(
  attention_fusion.cc
  int8_attention.cc
  int8_ops.cc
  pass.cc)

oar_sources(
  int8_layers.cc
  quantizers.cc
  simplify.cc)
