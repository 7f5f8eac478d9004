oar_ops(
  categorical.cc
  distributions.cc
  paddle3.cc
  DEVICE
  gated_activation.cc
  gather_tree.cc
  masked_softmax.cc
  residual_norm.cc
  rotary_embedding.cc)

oar_sources(random_engine.cc)
