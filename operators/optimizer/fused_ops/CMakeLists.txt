oar_ops(
  channel_ops.cc
  convolution.cc
  layout.cc
  matmul.cc
  sampling.cc)

oar_sources(
  family.cc)
