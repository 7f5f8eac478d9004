oar_ops(
  array_ops.cc
  block_ops.cc
  paddle3.cc
  recurrent.cc
  select_ops.cc)
