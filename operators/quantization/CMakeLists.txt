oar_ops(
  DEVICE
  dequantize.cc
  quantize.cc)

oar_sources(family.cc)
