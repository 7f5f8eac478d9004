oar_ops(
  across_channels.cc
  attention.cc
  channel_ops.cc
  convolution.cc
  layout.cc
  matmul.cc
  sampling.cc)

oar_sources(
  family.cc)
