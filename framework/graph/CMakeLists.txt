oar_sources(
  feed_fetch.cc
  graph.cc
  graph_builder.cc
  op_reader.cc
  outer_writes.cc
  shape_inference.cc
  variable_versions.cc)
