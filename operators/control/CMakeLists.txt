oar_ops(
  array_ops.cc
  block_ops.cc
  paddle3.cc
  select_ops.cc)
