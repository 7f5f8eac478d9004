# Of two fusions that end in the same op, the earlier here wins.
oar_ops(
  attention.cc
  gated_shortcut.cc
  silu.cc)
