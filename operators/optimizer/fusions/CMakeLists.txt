# Of two fusions that end in the same op, the earlier here wins.
oar_ops(
  gated_shortcut.cc
  silu.cc)
