oar_sources(
  channel_ops.cc
  convolution.cc
  family.cc
  layout.cc
  matmul.cc
  sampling.cc)
