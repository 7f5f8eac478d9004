oar_ops(
  fill_constant.cc
  fill_like.cc
  fill_list.cc
  paddle3.cc
  random.cc
  zero_initializer.cc)

oar_sources(
  zeros.cc)
