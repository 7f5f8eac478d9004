oar_sources(
  graph.cc
  graph_builder.cc
  shape_inference.cc)
